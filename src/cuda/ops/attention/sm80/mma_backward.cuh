// What the backward kernels on mma.sync share. Each gradient is summed by the block that owns it,
// so there are no atomics; the price is that each kernel computes the scores again.
#pragma once

#include "cuda/ops/attention/common/row_terms.cuh"
#include "cuda/ops/attention/sm80/mma_scores.cuh"

// Rows of q and d_o, or of k and v.
template <int kHeight>
struct TilePair {
  static constexpr int kBytes = Tile<kHeight, kQkWidth>::kBytes + Tile<kHeight, kVWidth>::kBytes;

  Tile<kHeight, kQkWidth> qk;
  Tile<kHeight, kVWidth> values;

  __device__ explicit TilePair(int start) : qk{start}, values{qk.end()} {}

  template <class QkRows, class ValueRows>
  __device__ void fill(const AttentionParameters& p, const QkRows& qk_rows,
                       const ValueRows& value_rows, int first, int limit) const {
    qk.fill(qk_rows, first, limit, p.qk_size);
    values.fill(value_rows, first, limit, p.v_size);
  }
};

using HeldTiles = TilePair<kRows>;
using StreamedTiles = TilePair<kStep>;

// The streamed tiles are double-buffered, after the held tiles in shared memory.
__device__ inline StreamedTiles stage_of(int step) {
  return StreamedTiles(HeldTiles::kBytes + step % 2 * StreamedTiles::kBytes);
}

template <bool kTransposed>
__device__ Pairing<kTransposed> pairing_of(const AttentionParameters& p, const Band& band,
                                           int sample, int head, int first) {
  return {p, band, sample, [&](int row) { return first + row; }, [&](int) { return head; }};
}

struct StepGradients {
  ScoreTile kept;    // p * mask, without the dropout scale.
  ScoreTile scores;  // ds.
};

// terms_at(line, place) gives the query's terms. Without kOfScores, only `kept` is computed.
template <bool kOfScores = true, bool kTransposed, class TermsAt>
__device__ StepGradients differentiate(const Pairing<kTransposed>& pairing, HeldTiles held,
                                       StreamedTiles streamed, TermsAt terms_at) {
  StepGradients step{dot_rows(held.qk, streamed.qk)};
  pairing.score(step.kept);
  if constexpr (kOfScores) step.scores = dot_rows(held.values, streamed.values);
  // With dropout, a masked infinity would spoil only some rows, and spoiled_rows.cu could miss it.
  if constexpr (DRAWS_MASK && !kTransposed) pairing.hide(step.scores, 0);
  pairing.for_each_with_dropout([&](int line, int place, auto drop) {
    const Terms terms = terms_at(line, place);
    const float probability = exp_of(fmaf(terms.stats, -1 / kScoreUnit, step.kept(line, place)));
    float& gradient = step.scores(line, place);
    gradient = probability * (drop(gradient) * pairing.dropout_scale() - terms.delta);
    step.kept(line, place) = drop(probability);
  });
  return step;
}

// The terms of a thread's lines, where those are queries.
struct LineTerms {
  Terms at[kLines];

  __device__ explicit LineTerms(const Terms* first) {
    unrolled<kLines>([&](int line) { at[line] = first[row_of(line)]; });
  }
  __device__ Terms operator()(int line, int /*place*/) const { return at[line]; }
};
