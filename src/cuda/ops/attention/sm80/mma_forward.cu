// The forward pass on mma.sync, with an online softmax. It also serves decoding: PACKS_HEADS puts
// the heads that share k and v into the rows of one tile, and blocks may split the keys.
//
// There is one buffer each for k and v. v loads during the GEMM q k^T, and the next k during p v.
#include "cuda/ops/attention/sm80/mma_scores.cuh"

using glassdnn::cuda::attention::ForwardWork;

template <class Merge>
__device__ float across_row(float value, Merge merge) {
  value = merge(value, __shfl_xor_sync(~0U, value, 1));
  return merge(value, __shfl_xor_sync(~0U, value, 2));
}

class OnlineSoftmax {
 public:
  __device__ OnlineSoftmax() {
    for (float& largest : largest_) largest = minus_infinity();
  }

  // Turns scores into exp(score - the running maximum), and rescales o to that maximum.
  __device__ void absorb(ScoreTile& scores, Fragment<kVWidth>& o) {
    unrolled<kLines>([&](int line) {
      float top = largest_[line];
      unrolled<ScoreTile::kPlaces>([&](int place) { top = fmaxf(top, scores(line, place)); });
      top = across_row(top, [](float a, float b) { return fmaxf(a, b); });
      const float origin = top == minus_infinity() ? 0 : top;
      const float shrink = exp_of(largest_[line] - origin);
      largest_[line] = top;
      total_[line] *= shrink;
      unrolled<ScoreTile::kPlaces>([&](int place) {
        total_[line] += scores(line, place) = exp_of(scores(line, place) - origin);
      });
      unrolled<Fragment<kVWidth>::kPlaces>([&](int place) { o(line, place) *= shrink; });
    });
  }

  __device__ float largest(int line) const { return largest_[line] * kScoreUnit; }
  // The whole warp calls it.
  __device__ float total(int line) const {
    return across_row(total_[line], [](float a, float b) { return a + b; });
  }

 private:
  float largest_[kLines];
  float total_[kLines] = {};  // Of this thread's places.
};

// What one block does. Rows are numbered within the unit.
struct Assignment {
  Divisor pack;
  int first_row, first_head, split, sample;

  __device__ explicit Assignment(const ForwardWork& work) : pack(work.pack) {
    int block = blockIdx.x;
    // Under a causal mask the last rows take longest, so they start first.
    first_row = (work.row_tiles.value - 1 - work.row_tiles.divmod(block)) * kRows;
    first_head = rows_of(work.units.divmod(block));
    split = work.splits.divmod(block);
    sample = block;
  }

  __device__ int rows_of(int queries) const { return PACKS_HEADS ? queries * pack.value : queries; }
  __device__ int query(int row) const { return PACKS_HEADS ? pack.quotient(row) : row; }
  __device__ int head(int row) const { return first_head + row - rows_of(query(row)); }

  __device__ auto rows_in(const AttentionTensor& tensor) const {
    return [&, first = head_of<Element>(tensor, sample, 0)](int row) {
      return first + head(row) * tensor.head_stride + query(row) * tensor.row_stride;
    };
  }

  // Its share of the steps that its queries see.
  __device__ Span steps(const Band& band, const Divisor& splits) const {
    const Span all =
        band.keys_of({query(first_row), query(first_row + kRows - 1) + 1}).tiles(kStep);
    if constexpr (!PACKS_HEADS) return all;
    const int share = splits.quotient(all.end - all.begin + splits.value - 1);
    return {all.begin + split * share, min(all.begin + (split + 1) * share, all.end)};
  }
};

__device__ void store_partial(const AttentionParameters& p, const ForwardWork& work,
                              const Assignment& block, const OnlineSoftmax& softmax,
                              Fragment<kVWidth>& o) {
  unrolled<kLines>([&](int line) {
    const float total = softmax.total(line);
    const int row = block.first_row + row_of(line);
    if (block.query(row) >= p.queries) return;
    const i64 plane = i64(block.sample) * p.heads + block.head(row);
    const i64 slot = (plane * p.queries + block.query(row)) * work.splits.value + block.split;
    if (lane() % 4 == 0) {
      reinterpret_cast<float2*>(work.partial_totals)[slot] = {softmax.largest(line), total};
    }
    unrolled<kVWidth / 8>([&](int group) {
      if (group * 8 >= p.v_size) return;
      *reinterpret_cast<float2*>(work.partial_o + slot * p.v_size + column_of(2 * group)) = {
          o(line, 2 * group), o(line, 2 * group + 1)};
    });
  });
}

extern "C" __global__ void __launch_bounds__(kThreads)
    mma_forward(const __grid_constant__ AttentionParameters p,
                const __grid_constant__ ForwardWork work) {
  // o reuses q's shared memory.
  const Tile<kRows, kQkWidth> q_tile{0};
  const Tile<kRows, kVWidth> o_tile{0};
  const Tile<kStep, kQkWidth> k_tile{max(q_tile.end(), o_tile.end())};
  const Tile<kStep, kVWidth> v_tile{k_tile.end()};
  const Assignment block(work);
  wait_for_prior_kernels();

  const Band band(p, block.sample);
  const Span steps = block.steps(band, work.splits);
  const auto k = k_rows(p, block.sample, block.first_head);
  const auto v = v_rows(p, block.sample, block.first_head);
  const auto allowed_from = [&](int step) {
    while (step < steps.end &&
           !block_mask_allows(p, block.sample, block.first_head, block.first_row, step * kStep)) {
      ++step;
    }
    return step;
  };
  int step = allowed_from(steps.begin);
  if (step < steps.end) {
    q_tile.fill(block.rows_in(p.q), block.first_row, block.rows_of(band.queries), p.qk_size);
    k_tile.fill(k, step * kStep, band.keys, p.qk_size);
  }

  Pairing<false> pairing(
      p, band, block.sample, [&](int row) { return block.query(block.first_row + row); },
      [&](int row) { return block.head(block.first_row + row); });
  OnlineSoftmax softmax;
  Fragment<kVWidth> o;
  while (step < steps.end) {
    pairing.move_to(step * kStep);
    finish_copies();  // k is here, and every warp is done with v.
    v_tile.fill(v, step * kStep, band.keys, p.v_size);
    ScoreTile scores = dot_rows(q_tile, k_tile);
    pairing.score(scores);

    finish_copies();  // v is here, and every warp is done with q and k.
    step = allowed_from(step + 1);
    if (step < steps.end) k_tile.fill(k, step * kStep, band.keys, p.qk_size);
    softmax.absorb(scores, o);
    pairing.for_each_with_dropout(
        [&](int line, int place, auto drop) { scores(line, place) = drop(scores(line, place)); });
    add_weighted_rows(o, scores, v_tile);
  }

  if (PACKS_HEADS && work.splits.value > 1) return store_partial(p, work, block, softmax, o);
  float factors[kLines];
  unrolled<kLines>([&](int line) {
    const int query = block.query(block.first_row + row_of(line));
    const int head = block.head(block.first_row + row_of(line));
    const Normalizer row(softmax.largest(line), softmax.total(line), sink_of(p, head));
    factors[line] = row.factor * pairing.dropout_scale();
    if (query < p.queries && lane() % 4 == 0) {
      store_statistics(p, band, block.sample, head, query, row.largest, row.total);
    }
  });
  o_tile.drain(
      o, [&](int line) { return factors[line]; }, block.rows_in(p.o), block.first_row,
      block.rows_of(band.queries), block.rows_of(rows_to_write(p.o, band.queries, p.queries)),
      p.v_size);
}
