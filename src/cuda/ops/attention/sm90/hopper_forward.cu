// Attention's forward pass on Hopper.

#include "cuda/ops/attention/sm90/hopper_sweep.cuh"

// Online softmax over a thread's two rows, with lazy rescaling.
//
// Weights are exp(score - reference). The reference need not be the row's maximum, as long as the
// weights fit their type. So it is the first tile's maximum, and moves only when the sum of a
// later tile's weights shows that they may overflow. Other tiles need no maximum and no rescaling.
// A coarse reference (see coarse_stats.h) moves with every tile, and scores are then rounded
// before it is subtracted.
class Softmax {
 public:
  __device__ Softmax(const Scoring& scoring, Result<V_SIZE>& output)
      : scoring_(scoring), output_(output) {}

  __device__ void first(Tile& tile) {
    scoring_.edit(tile);
    move_references<true>(tile.scores);
    exponentiate<0, true>(tile.scores, sums_, [] {});
    drop(tile);
  }

  // The previous GEMM still uses the output and its weights until settle() returns.
  template <class Settle>
  __device__ void later(Tile& tile, Settle settle) {
    constexpr float kLimit = kSame<Element, Half> ? 0x1p15f : 0x1p30f;
    scoring_.edit(tile);
    float added[2];
    exponentiate<kTiling.early_powers(), false>(tile.scores, added, settle);
    const bool is_unsafe =
        !kBiased && is_coarse(fmaxf(fabsf(references_[0]), fabsf(references_[1])));
    if (__any_sync(~0u, is_unsafe || fmaxf(added[0], added[1]) > kLimit)) {
      move_references<false>(tile.scores);
      exponentiate<0, true>(tile.scores, added, [] {});
    }
    sums_[0] += added[0];
    sums_[1] += added[1];
    drop(tile);
  }

  // Of one row.
  struct Totals {
    float stats;
    float factor;  // Turns its weights into probabilities.
  };

  __device__ Totals finish(int half) const {
    const float sum = sum_over_row(sums_[half]);
    return {fmaf(references_[half], 1 / kReferenceUnit, __logf(sum)),
            sum == 0 ? 0 : __fdividef(1, sum)};
  }

 private:
  static constexpr float kLowest = -0x1.fffffep127f;

  // Raises the references to the tile's maxima and rescales. The scores end up in
  // the references' unit.
  template <bool kFirst>
  __device__ void move_references(ScoreAccumulator& scores) {
    float maxima[2] = {references_[0], references_[1]};
#pragma unroll
    for (int i = 0; i < COLUMNS / 2; ++i) {
      scores.at[i] = scoring_.scaled(scores.at[i]);
      maxima[half_of(i)] = fmaxf(maxima[half_of(i)], scores.at[i]);
    }
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      float largest = fmaxf(maxima[half], __shfl_xor_sync(~0u, maxima[half], 1));
      largest = fmaxf(largest, __shfl_xor_sync(~0u, largest, 2));
      const float shrink = quick_exp2((references_[half] - largest) * (kLog2E / kReferenceUnit));
      references_[half] = largest;
      if (kFirst) continue;
      sums_[half] *= shrink;
#pragma unroll
      for (int i = 0; i < V_SIZE / 2; ++i) {
        if (half_of(i) == half) output_.acc.at[i] *= shrink;
      }
    }
  }

  // Sets the weights, and adds them up. The first kEarly are found before settle().
  template <int kEarly, bool kScaled, class Settle>
  __device__ void exponentiate(const ScoreAccumulator& scores, float (&added)[2],
                               Settle settle) const {
    const auto power = [&](int i) {
      return quick_exp2(scoring_.exponent<kScaled>(scores.at[i], references_[half_of(i)]));
    };
    float powers[COLUMNS / 2];
#pragma unroll
    for (int i = 0; i < kEarly; ++i) {
      powers[i] = power(i);
      asm volatile("" : "+f"(powers[i]));
    }
    settle();
#pragma unroll
    for (int i = 0; i < COLUMNS / 2; i += 2) {
      const float left = i < kEarly ? powers[i] : power(i);
      const float right = i < kEarly ? powers[i + 1] : power(i + 1);
      added[half_of(i)] = i < 4 ? left + right : added[half_of(i)] + (left + right);
      output_.weights.pair_at(i) = narrow_pair<Element>(left, right);
    }
  }

  __device__ void drop(const Tile& tile) const {
    const Dropout dropout = scoring_.dropout(tile);
#pragma unroll
    for (int i = 0; i < COLUMNS / 2; ++i) {
      if (!dropout.keeps(i)) output_.weights.pair_at(i) &= i % 2 == 0 ? 0xFFFF0000 : 0xFFFF;
    }
  }

  const Scoring& scoring_;
  Result<V_SIZE>& output_;
  float references_[2] = {kLowest, kLowest};
  float sums_[2] = {};  // Over this thread's columns.
};

__device__ void count_sink(Softmax::Totals& totals, float sink) {
  const Normalizer both(totals.stats, 1, sink);
  totals = {both.largest + __logf(both.total), totals.factor * both.factor};
}

__device__ void store_stats(const AttentionParameters& p, const Rows& rows,
                            const Softmax::Totals (&totals)[2]) {
  const int half = threadIdx.x % 4;
  if (p.stats.data == nullptr || half > 1 || rows.row(half) >= rows.written(p.stats)) return;
  const float stats = in_stats_base(p, half == 0 ? totals[0].stats : totals[1].stats);
  *rows.address<float>(p.stats, half) = rows.exists(half) ? stats : minus_infinity();
}

extern "C" __global__ __launch_bounds__(kThreads, 1) void hopper_forward(
    const __grid_constant__ Parameters parameters) {
  const AttentionParameters& p = parameters.attention;
  run_sweeps(parameters, [&](Sweeper& sweeper, const WorkTile& work_tile, const Rows& rows) {
    const Scoring scoring(p, work_tile, rows, work_tile.head);
    Result<QK_SIZE> qk;
    Result<V_SIZE> v;
    Results results{qk, v};
    Softmax softmax(scoring, v);
    sweeper.sweep(work_tile, work_tile.streamed_heads(p), results, [&](int, int first) {
      scoring.begin_at(first);
      return &softmax;
    });

    Softmax::Totals totals[2] = {softmax.finish(0), softmax.finish(1)};
    if (p.sink != nullptr) {
      for (Softmax::Totals& row : totals) count_sink(row, sink_of(p, work_tile.head));
    }
    const float scale = scoring.dropout_scale();
    rows.store(p.o, p.v_size, results.v.acc, {totals[0].factor * scale, totals[1].factor * scale});
    store_stats(p, rows, totals);
  });
}
