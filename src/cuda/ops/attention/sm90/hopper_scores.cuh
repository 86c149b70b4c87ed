// Scales, biases, masks and dropout, on a tile of scores in registers.
#pragma once

#include "cuda/ops/attention/sm90/hopper_bias.cuh"

// A biased score may be so large that multiplying it by log2(e) overflows or loses its last bits.
// Such scores therefore stay in natural units until the reference is subtracted. Unbiased scores
// stay raw dot products until one FMA scales them and subtracts a base-2 reference.
constexpr bool kBiased = !Scores::kOnlyScales;
constexpr float kReferenceUnit = kBiased ? 1 : kLog2E;

using ScoreAccumulator = Accumulator<COLUMNS>;

// The accumulators of one tile of the score matrix.
struct Tile {
  int first_column;
  u32 row_terms;  // Their shared address, where queries are streamed.
  ScoreAccumulator scores;
  ScoreAccumulator weight_gradients;  // Where there is a qk result.
};

// Which elements of a tile dropout keeps.
class Dropout {
 public:
  __device__ Dropout(const DropoutMask& mask, int row, int column)
      : plane_(mask.plane), threshold_(mask.threshold), row_(row), column_(column) {}

  // Whether ScoreAccumulator::at[i] is kept. The compiler shares each draw
  // between its four elements.
  __device__ bool keeps(int i) const {
    if constexpr (!DRAWS_MASK) return true;
    const int column = column_ + i / 8 * 16 + i % 2, column_half = i / 4 % 2;
    return kHoldsKeys ? plane_.draw(column, row_).keeps(column_half, half_of(i), threshold_)
                      : plane_.draw(row_, column).keeps(half_of(i), column_half, threshold_);
  }

 private:
  RandomPlane plane_;
  u32 threshold_;
  int row_, column_;
};

// Scales and masks the scores of a warp's rows, for one query head.
class Scoring {
 public:
  __device__ Scoring(const AttentionParameters& p, const WorkTile& work_tile, const Rows& rows,
                     int head)
      : work_tile_(work_tile),
        rows_(rows),
        scores_(p, work_tile.sample, head),
        biases_(scores_, work_tile, rows),
        mask_(p, work_tile.sample, head) {
    // Masked scores are infinite, and a factor of 0 would turn them into NaN.
    constexpr float kNearlyZero = 0x1p-126f;
    factor_ = kBiased ? 1 : scores_.scale * kLog2E;
    if (fabsf(factor_) < kNearlyZero) factor_ = kNearlyZero;
  }

  __device__ float dropout_scale() const { return mask_.scale; }
  // In the unit of references.
  __device__ float scaled(float score) const { return kBiased ? score : __fmul_rn(score, factor_); }

  // The base-2 logarithm of a weight. Only an already scaled score cancels its own
  // reference exactly. The FMA leaves the reference's rounding error, which matters if the
  // reference is coarse.
  template <bool kScaled = false>
  __device__ float exponent(float score, float reference) const {
    if constexpr (kBiased) return (score - reference) * kLog2E;
    return kScaled ? score - reference : fmaf(score, factor_, -reference);
  }

  // Call before the first edit(). Later tiles must follow in descending order.
  __device__ void begin_at(int tile) const {
    if constexpr (HAS_BIAS) biases_.fetch(tile * COLUMNS);
  }

  // Applies the bias and the masks.
  __device__ void edit(Tile& tile) const {
    const int column = own_column(tile);
    if constexpr (kBiased) add_biases(tile, column);
    const float hidden = factor_ > 0 ? minus_infinity() : -minus_infinity();
    const auto hide = [&](int i) {
      tile.scores.at[i] = hidden;
      // With dropout, a masked infinity would spoil only some rows, and
      // spoiled_rows.cu could miss it.
      if constexpr (DRAWS_MASK && ROLE == kQueryGradient) tile.weight_gradients.at[i] = 0;
    };
    if (tile.first_column < rows_.first + 15 + work_tile_.low) {
      const int begins[2] = {rows_.row(0) + work_tile_.low - column,
                             rows_.row(1) + work_tile_.low - column};
#pragma unroll
      for (int i = 0; i < COLUMNS / 2; ++i) {
        if (column_of(i) < begins[half_of(i)]) hide(i);
      }
    }
    // Rows past the length matter only where they are summed over.
    const auto end_of = [&](int row) {
      return kSumsOverRows && row >= work_tile_.rows
                 ? 0
                 : min(row + work_tile_.high + 1, work_tile_.columns);
    };
    if (tile.first_column + COLUMNS > end_of(rows_.first) ||
        (kSumsOverRows && rows_.first + 16 > work_tile_.rows)) {
      const int ends[2] = {end_of(rows_.row(0)) - column, end_of(rows_.row(1)) - column};
#pragma unroll
      for (int i = 0; i < COLUMNS / 2; ++i) {
        if (column_of(i) >= ends[half_of(i)]) hide(i);
      }
    }
  }

  __device__ Dropout dropout(const Tile& tile) const {
    return {mask_, rows_.row(0), own_column(tile)};
  }

 private:
  __device__ static int own_column(const Tile& tile) {
    return tile.first_column + threadIdx.x % 4 * 2;
  }

  __device__ void add_biases(Tile& tile, int column) const {
    if constexpr (HAS_BIAS) biases_.await();
    const float slope = kHoldsKeys ? -scores_.slope : scores_.slope;
    const float distances[2] = {float(column - rows_.row(0)), float(column - rows_.row(1))};
#pragma unroll
    for (int i = 0; i < COLUMNS / 2; ++i) {
      float& score = tile.scores.at[i];
      score = fmaf(score, scores_.scale, HAS_BIAS ? biases_.at(i) : 0);
      if (ALIBI) score = fmaf(slope, distances[half_of(i)] + column_of(i), score);
    }
    if (HAS_BIAS && tile.first_column > 0) biases_.fetch(tile.first_column - COLUMNS);
  }

  const WorkTile& work_tile_;
  const Rows& rows_;
  Scores scores_;
  BiasLines biases_;
  DropoutMask mask_;
  float factor_;
};
