// Attention for any type, stride and head size.
#include "cuda/attention/general_rows.cuh"
#include "cuda/device/launch_order.cuh"

constexpr int kThreads = 128;

// Calls body(item) for the warp's share of `count` items.
template <class Body>
__device__ void for_each_item(i64 count, Body body) {
  constexpr int kWarps = kThreads / kLanes;
  wait_for_prior_kernels();
  for (i64 item = i64(blockIdx.x) * kWarps + threadIdx.x / kLanes; item < count;
       item += i64(gridDim.x) * kWarps) {
    body(item);
  }
}

// Calls body(chunk) for the warp's share of a result of batch x heads x rows x size.
template <class Body>
__device__ void for_each_chunk(int batch, int heads, int rows, int size, Body body) {
  const int chunks = (size + kChunk - 1) / kChunk;
  for_each_item(i64(batch) * heads * rows * chunks, [&](i64 item) {
    Chunk chunk{peel(item, chunks) * kChunk, peel(item, rows), peel(item, heads), int(item), size};
    body(chunk);
  });
}

#if !BACKWARD

__device__ void attend(const AttentionParameters& p, Chunk& o) {
  const Band band(p, o.sample);
  const Head head(p, o.sample, o.head, nullptr);
  Real largest = minus_infinity();
  Real total = 0;
  for_each_piece(band.keys_of({o.row, o.row + 1}), [&](Span keys, int key) {
    const bool sees = key < keys.end && block_mask_allows(p, o.sample, o.head, o.row, key);
    const Real score = sees ? head.score(o.row, key) : minus_infinity();
    const Real top = max(largest, warp_max(score));
    const Real origin = top == minus_infinity() ? 0 : top;
    const Real shrink = exp(largest - origin);
    const Real weight = exp(score - origin);
    largest = top;
    total = total * shrink + weight;
    for (Real& sum : o.sums) sum *= shrink;
    o.add(keys, sees ? weight * head.kept(o.row, key) : 0, head.v, p.v.column_stride);
  });
  const Normalizer row(largest, warp_sum(total), sink_of(p, o.head));
  o.store(p.o, band.queries, row.factor);
  if (o.column(0) == 0) store_statistics(p, band, o.sample, o.head, o.row, row.largest, row.total);
}

extern "C" __global__ void __launch_bounds__(kThreads, 4)
    general_forward(const __grid_constant__ AttentionParameters p) {
  for_each_chunk(p.batch, p.heads, p.queries, p.v_size, [&](Chunk& o) { attend(p, o); });
}

// Makes the samples that are longer than `extent`. p.queries is only a limit.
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
    const Band band(p, dq.sample);
    const Head head(p, dq.sample, dq.head, terms);
    for_each_piece(band.keys_of({dq.row, dq.row + 1}), [&](Span keys, int key) {
      dq.add(keys, key < keys.end ? head.score_gradient(dq.row, key) : 0, head.k,
             p.k.column_stride);
    });
    dq.store(p.dq, band.queries, head.scores.scale);
  });
}

// Makes dk, or with `of_values` dv.
extern "C" __global__ void __launch_bounds__(kThreads, 4)
    general_key_gradient(const __grid_constant__ AttentionParameters p, const Terms* terms,
                         bool of_values) {
  const int group = of_values ? p.v_group.value : p.k_group.value;
  const AttentionTensor& weighted = of_values ? p.d_o : p.q;
  for_each_chunk(p.batch, p.heads / group, p.keys, of_values ? p.v_size : p.qk_size, [&](Chunk& d) {
    const Band band(p, d.sample);
    for (int member = 0; member < group; ++member) {
      const Head head(p, d.sample, d.head * group + member, terms);
      for_each_piece(band.queries_of({d.row, d.row + 1}), [&](Span queries, int query) {
        const Real weight = query >= queries.end ? 0
                            : of_values ? head.probability(query, d.row) * head.kept(query, d.row)
                                        : head.score_gradient(query, d.row);
        d.add(queries, weight, HeadRows(weighted, d.sample, d.head * group + member),
              weighted.column_stride);
      });
    }
    d.store(of_values ? p.dv : p.dk, band.keys, of_values ? 1 : scale_of(p));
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
