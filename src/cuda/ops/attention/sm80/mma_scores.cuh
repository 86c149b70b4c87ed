// Masks, bias and dropout for a tile of scores in registers.
#pragma once

#include "cuda/ops/attention/sm80/mma_tiles.cuh"

using ScoreTile = Fragment<kStep>;

// Plain scores are kept in units of ln 2, which saves a multiplication each.
constexpr float kScoreUnit = Scores::kOnlyScales ? kLn2 : 1;

// The exponential of a difference of scores.
__device__ inline float exp_of(float difference) {
  return quick_exp2(Scores::kOnlyScales ? difference : difference * kLog2E);
}

// Pairs a thread's lines with the positions that stream past. The lines are queries, or with
// kTransposed keys.
template <bool kTransposed>
class Pairing {
 public:
  // Line `line` has position position_of(row_of(line)), in head head_of(row_of(line)). With
  // dropout, the block has one head, and its positions ascend from a multiple of 16.
  template <class Position, class HeadOf>
  __device__ Pairing(const AttentionParameters& p, const Band& band, int sample,
                     Position position_of, HeadOf head_of)
      : band_(band),
        held_{position_of(0), position_of(kRows - 1) + 1},
        mask_(p, sample, head_of(0)) {
    unrolled<kLines>([&](int line) {
      own_[line] = position_of(row_of(line));
      scores_[line] = Scores(p, sample, head_of(row_of(line)));
      const Span own{own_[line], own_[line] + 1};
      const Span seen = kTransposed ? band.queries_of(own) : band.keys_of(own);
      seen_begin_[line] = seen.begin;
      seen_count_[line] = max(seen.end - seen.begin, 0);
    });
  }

  __device__ float dropout_scale() const { return mask_.scale; }

  // Moves to the step that begins at `first`, and starts to load its bias.
  __device__ void move_to(int first) {
    first_ = first;
    if constexpr (HAS_BIAS) {
      ScoreTile::for_each([&](int line, int place) {
        const Scores& scores = scores_[line];
        const BIAS* source = scores.bias + query(line, place) * scores.row_stride +
                             key(line, place) * scores.column_stride;
        bias_[line][place] = sees(line, place) ? *source : BIAS{};
      });
    }
  }

  // Turns dot products into scores, in kScoreUnit.
  __device__ void score(ScoreTile& tile) const {
    tile.for_each([&](int line, int place) {
      float& value = tile(line, place);
      // __fmul_rn prevents an FMA with the later subtraction, in which a huge maximum would
      // not cancel exactly.
      value = Scores::kOnlyScales
                  ? __fmul_rn(value, scores_[0].scale * kLog2E)
                  : scores_[line].score(value, HAS_BIAS ? widen(bias_[line][place]) : 0,
                                        query(line, place), key(line, place));
    });
    hide(tile, minus_infinity());
  }

  // Sets the masked pairs to `value`.
  __device__ void hide(ScoreTile& tile, float value) const {
    const Span streamed{first_, first_ + kStep};
    if (kTransposed ? band_.sees_all(streamed, held_) : band_.sees_all(held_, streamed)) return;
    tile.for_each([&](int line, int place) {
      if (!sees(line, place)) tile(line, place) = value;
    });
  }

  // Calls visit(line, place, drop), where drop(value) applies that element's mask, unscaled.
  template <class Visit>
  __device__ void for_each_with_dropout(Visit visit) const {
    ScoreTile::for_each([&](int line, int place) {
      if constexpr (DRAWS_MASK) {
        // The four elements of a draw each compute it, and the compiler merges the duplicates.
        const int line_half = line % 2;
        const int place_half = place / 2 % 2;
        const int first_line = line - line_half;
        const int first_place = place - 2 * place_half;
        const bool keeps =
            mask_.plane.draw(query(first_line, first_place), key(first_line, first_place))
                .keeps(kTransposed ? place_half : line_half, kTransposed ? line_half : place_half,
                       mask_.threshold);
        visit(line, place, [&](float value) { return keeps ? value : 0; });
      } else {
        const float factor =
            READS_MASK && sees(line, place) ? mask_.at(query(line, place), key(line, place)) : 1;
        visit(line, place, [&](float value) { return value * factor; });
      }
    });
  }

 private:
  __device__ int streamed(int place) const { return first_ + column_of(place); }
  __device__ int query(int line, int place) const {
    return kTransposed ? streamed(place) : own_[line];
  }
  __device__ int key(int line, int place) const {
    return kTransposed ? own_[line] : streamed(place);
  }
  __device__ bool sees(int line, int place) const {
    return u32(streamed(place) - seen_begin_[line]) < seen_count_[line];
  }

  Band band_;
  Span held_;
  DropoutMask mask_;
  Scores scores_[kLines];
  int own_[kLines], seen_begin_[kLines];
  u32 seen_count_[kLines];
  int first_;
  BIAS bias_[kLines][ScoreTile::kPlaces];
};
