// The elementwise arithmetic between the backward pass's GEMMs.
#pragma once

#include "cuda/ops/attention/sm90/hopper_consumer.cuh"

// This thread's share of delta, the dot product of a row of o with its gradient.
__device__ float share_of_delta(const AttentionParameters& p, const Rows& rows, int half) {
  const int own = threadIdx.x % 4 * 8;
  const Element* const outputs = rows.address<Element>(p.o, half) + own;
  const Element* const gradients = rows.address<Element>(p.d_o, half) + own;
  const int columns = rows.exists(half) ? p.v_size - own : 0;
  float sum = 0;
#pragma unroll
  for (int column = 0; column < V_SIZE; column += 32) {
    Vector<u32, 4> output{}, gradient{};
    if (column < columns) {
      output = *reinterpret_cast<const Vector<u32, 4>*>(outputs + column);
      gradient = *reinterpret_cast<const Vector<u32, 4>*>(gradients + column);
    }
#pragma unroll
    for (int j = 0; j < 4; ++j) {
      const float2 a = widen_pair<Element>(output.at[j]), b = widen_pair<Element>(gradient.at[j]);
      sum = fmaf(a.y, b.y, fmaf(a.x, b.x, sum));
    }
  }
  return sum;
}

// The terms of a thread's two queries.
__device__ inline TermPair find_row_terms(const AttentionParameters& p, const Rows& rows) {
  TermPair terms;
#pragma unroll
  for (int half = 0; half < 2; ++half) {
    const float stats = rows.exists(half) ? *rows.address<float>(p.stats, half) : minus_infinity();
    terms.references.at[half] = usable_stats(stats) * kReferenceUnit;
    terms.deltas.at[half] = share_of_delta(p, rows, half);
  }
  for (float& delta : terms.deltas.at) delta = sum_over_row(delta);
  return terms;
}

// Leaves the terms for the roles that hold keys.
__device__ inline void store_row_terms(const Parameters& p, const Rows& rows,
                                       const TermPair& terms) {
#pragma unroll
  for (int half = 0; half < 2; ++half) {
    const int row = rows.row(half);
    if (threadIdx.x % 4 != 0 || row >= p.padded_queries) continue;
    TermPair& pair = p.row_terms[padded_index(p, rows.sample, rows.head, row) / 2];
    pair.references.at[row % 2] = terms.references.at[half];
    pair.deltas.at[row % 2] = terms.deltas.at[half];
  }
}

// Finds a tile's weights: the probabilities for the v result, and the gradients of the scores
// for the qk result. find_probabilities() does not read the weights' gradients, so it can
// overlap their GEMM.
class GradientWeigher {
 public:
  // `held_terms` are unused where keys are held.
  __device__ GradientWeigher(const Scoring& scoring, const TermPair& held_terms)
      : scoring_(scoring), held_terms_(held_terms) {}

  __device__ void find_probabilities(Tile& tile) const {
    scoring_.edit(tile);
    const u32 own = own_terms(tile);
#pragma unroll
    for (int i = 0; i < COLUMNS / 2; ++i) {
      const float reference = term(&TermPair::references, own, i);
      tile.scores.at[i] = quick_exp2(scoring_.exponent(tile.scores.at[i], reference));
    }
  }

  __device__ void set_weights(const Tile& tile, Results& results) const {
    const Dropout dropout = scoring_.dropout(tile);
    const u32 own = own_terms(tile);
    const auto kept = [&](int i) { return dropout.keeps(i) ? tile.scores.at[i] : 0; };
    const auto gradient = [&](int i) {
      const float delta = term(&TermPair::deltas, own, i);
      const float of_weight = fmaf(tile.weight_gradients.at[i], scoring_.dropout_scale(), -delta);
      return tile.scores.at[i] * (dropout.keeps(i) ? of_weight : -delta);
    };
#pragma unroll
    for (int i = 0; i < COLUMNS / 2; i += 2) {
      results.v.weights.pair_at(i) = narrow_pair<Element>(kept(i), kept(i + 1));
      results.qk.weights.pair_at(i) = narrow_pair<Element>(gradient(i), gradient(i + 1));
    }
  }

 private:
  __device__ static u32 own_terms(const Tile& tile) {
    return opaque(tile.row_terms + threadIdx.x % 4 * sizeof(TermPair));
  }
  // The reference or delta for ScoreAccumulator::at[i].
  __device__ float term(TermPair::Pair TermPair::*which, u32 own, int i) const {
    if constexpr (!kHoldsKeys) return (held_terms_.*which).at[half_of(i)];
    const TermPair::Pair pair = (&shared_at<TermPair>(own))[i / 4 * 4].*which;
    return pair.at[i % 2];
  }

  Scoring scoring_;
  TermPair held_terms_;
};

__device__ inline void store_gradients(const AttentionParameters& p, const Rows& rows,
                                       const Results& results) {
  if constexpr (kHasQkResult) {
    const float scale = scale_of(p);
    rows.store(kHoldsKeys ? p.dk : p.dq, p.qk_size, results.qk.acc, {scale, scale});
  }
  if constexpr (kHasVResult) {
    const float scale = dropout_scale_of(p);
    rows.store(p.dv, p.v_size, results.v.acc, {scale, scale});
  }
}
