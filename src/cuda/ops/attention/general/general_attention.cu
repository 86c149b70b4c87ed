// Attention for any type, stride and head size.
#include "cuda/ops/attention/common/general_sums.cuh"

__device__ inline bool never() { return false; }

// Calls body(chunk) for the warp's share of a result of batch x heads x rows x size.
template <class Body>
__device__ void for_each_chunk(int batch, int heads, int rows, int size, Body body) {
  const int chunks = (size + kChunk - 1) / kChunk;
  for_each_item(i64(batch) * heads * rows * chunks, [&](i64 item) {
    Chunk chunk{divmod(item, chunks) * kChunk, divmod(item, rows), divmod(item, heads), int(item),
                size};
    body(chunk);
  });
}

#if !BACKWARD

__device__ void attend(const AttentionParameters& p, Chunk& o) {
  const Band band(p, o.sample);
  const Normalizer row = sum_output(p, o, never);
  o.store(p.o, band.queries, row.factor);
  if (o.column(0) == 0) store_statistics(p, band, o.sample, o.head, o.row, row.largest, row.total);
}

extern "C" __global__ void __launch_bounds__(kThreads, 4)
    general_forward(const __grid_constant__ AttentionParameters p) {
  for_each_chunk(p.batch, p.heads, p.queries, p.v_size, [&](Chunk& o) { attend(p, o); });
}

// Computes only the samples that are longer than `extent`. p.queries is only an upper bound.
extern "C" __global__ void __launch_bounds__(kThreads, 4)
    general_overlong(const __grid_constant__ AttentionParameters p, int extent) {
  wait_for_prior_kernels();
  for (int sample = 0; sample < p.batch; ++sample) {
    const int queries = Band(p, sample).queries;
    if (queries <= extent) continue;
    for_each_chunk(1, p.heads, queries, p.v_size, [&](Chunk& o) {
      o.sample = sample;
      attend(p, o);
    });
  }
}

#else

extern "C" __global__ void __launch_bounds__(kThreads, 4)
    general_query_gradient(const __grid_constant__ AttentionParameters p, const Terms* terms) {
  for_each_chunk(p.batch, p.heads, p.queries, p.qk_size, [&](Chunk& dq) {
    sum_query_gradient(p, terms, dq, never);
    dq.store(p.dq, Band(p, dq.sample).queries, scale_of(p));
  });
}

// Makes dk, or with `of_values` dv.
extern "C" __global__ void __launch_bounds__(kThreads, 4)
    general_key_gradient(const __grid_constant__ AttentionParameters p, const Terms* terms,
                         bool of_values) {
  const int group = of_values ? p.v_group.value : p.k_group.value;
  for_each_chunk(p.batch, p.heads / group, p.keys, of_values ? p.v_size : p.qk_size, [&](Chunk& d) {
    sum_key_gradient(p, terms, d, of_values, never);
    d.store(of_values ? p.dv : p.dk, Band(p, d.sample).keys, of_values ? 1 : scale_of(p));
  });
}

// A warp makes one element.
extern "C" __global__ void __launch_bounds__(kThreads, 4)
    general_bias_gradient(const __grid_constant__ AttentionParameters p, const Terms* terms,
                          BiasGradientShape shape) {
  for_each_item(i64(shape.samples) * shape.heads * shape.rows * shape.columns, [&](i64 element) {
    Real sum = 0;
    for (i64 term = lane(); term < term_count(shape); term += kLanes) {
      const auto [sample, head, query, key] = place_of(shape, element, term);
      if (!Band(p, sample).sees(query, key)) continue;
      sum += Head(p, sample, head, terms).score_gradient(query, key);
    }
    sum = warp_sum(sum);
    if (lane() != 0) return;
    const auto [sample, head, query, key] = place_of(shape, element, 0);
    head_of<DBIAS>(p.dbias, sample,
                   head)[query * p.dbias.row_stride + key * p.dbias.column_stride] =
        narrow<DBIAS>(sum);
  });
}

#endif
