// A long filter and its gradient as matrix products, for 16-bit elements.
//
// A signal is folded into rows of 32 positions, and a warp takes 8 rows. A matrix is then 8
// vectors, one from each row: matrix m starts m vectors after the warp's first position.
// Neighbouring operands share matrices, but each is loaded whole, since an mma wants its registers
// consecutive.
#pragma once

#include "cuda/causal/values.cuh"
#include "cuda/device/mma.cuh"
#include "cuda/device/reduce.cuh"

static_assert(kVector == 8 && sizeof(T) == 2);

constexpr int kRowVectors = 4;
constexpr int kWarpRows = kWarpLanes / kRowVectors;
// Blocks of 16 positions that feed one block of results.
constexpr int kBandBlocks = (TAPS + 14) / 16 + 1;
// Lags in groups of 8, and the tiles of 16 x 8 sums whose diagonals cover them.
constexpr int kLagGroups = (TAPS + 7) / 8;
constexpr int kLagTiles = kLagGroups / 2 + 1;
// How far a warp reads beyond its own rows.
constexpr int kMarginRows = (kLagTiles + 1) / 2;
// A plain backward pass needs the filtered x only for SiLU, and a gated one reads it.
constexpr bool kFiltersX = !BACKWARD || SILU;
// The tensor cores take a signal as a sum of 16-bit terms. One that is not computed needs only one.
constexpr int kXTerms = kGated ? 2 : 1;
constexpr int kDzTerms = kGated || SILU ? 2 : 1;
// What the bands and the sums of the taps' gradients take. If that would crowd a thread's
// registers, its kernel loads the bands again for each tile.
constexpr int kFilterRegisters = 4 * (kBandBlocks * (kFiltersX + BACKWARD) + kLagTiles * BACKWARD);

__device__ inline int lane() { return threadIdx.x % kWarpLanes; }
__device__ inline int own_warp() { return threadIdx.x / kWarpLanes; }
// The row of an mma's fragment that this lane holds, and which pair of its columns.
__device__ inline int fragment_row() { return lane() / 4; }
__device__ inline int fragment_pair() { return lane() % 4; }

// Maps 0, 1, 2, 3 to 0, 2, 1, 3, and so on in every four.
__device__ constexpr int swap_middle(int i) { return (i & ~3) | (i >> 1 & 1) | (i << 1 & 2); }

// kSlots vectors in shared memory, between margins of kMargin rows. Each column of vectors is
// contiguous, and the columns start 8 banks apart, so neither a matrix nor 8 neighbouring slots
// meet a bank twice.
template <int kSlots, int kMargin = 0>
class FoldedSignal {
 public:
  __device__ void clear_margins(int rank, int threads) {
    constexpr int kMarginSlots = kMargin * kRowVectors;
    for (int i = rank; i < kMarginSlots; i += threads) {
      (*this)[i - kMarginSlots] = (*this)[kSlots + i] = {};
    }
  }

  __device__ Packed& operator[](int slot) {
    return columns_[slot & (kRowVectors - 1)][kMargin + (slot >> 2)];
  }

  // Loads four matrices of the 8 rows from `row`. Each group of 8 lanes names one of them, as
  // `first` + `own`.
  template <bool kTransposed>
  __device__ void load(u32 (&matrices)[4], int row, int first, int own) const {
    // Whole rows of `first` are added last, so that they become the instruction's offset.
    const int matrix = (first & 3) + own;
    const Packed* base = &columns_[matrix & 3][kMargin + row + (matrix >> 2) + lane() % 8];
    load_matrices<kTransposed>(matrices, shared_address(base + (first >> 2)));
  }

 private:
  static constexpr int kRows = kSlots / kRowVectors + 2 * kMargin;
  Packed columns_[kRowVectors][(kRows + 5) / 8 * 8 + 2];
};

// The taps at each lag and the one before it, with zeros around them. It is in shared memory.
class TapPairs {
 public:
  __device__ void fill(const T* w, i64 tap_stride, int rank, int threads) {
    const auto tap = [&](int lag) -> u32 {
      return lag >= 0 && lag < TAPS ? w[tap_offset<TAPS>(0, lag, tap_stride)].bits : 0;
    };
    for (int i = rank; i < kCount; i += threads) pairs_[i] = tap(i - 16) | tap(i - 17) << 16;
  }

  __device__ u32 falling(int lag) const { return pairs_[lag + 16]; }
  __device__ u32 rising(int lag) const { return falling(lag + 1) >> 16 | falling(lag + 1) << 16; }

 private:
  static constexpr int kCount = 16 * (kBandBlocks + 1);
  u32 pairs_[kCount];
};

// The filter as a banded matrix in registers, or unless kLooksBack its transpose.
template <bool kLooksBack>
class Toeplitz {
 public:
  // The columns are permuted so that a lane's results in a block are 4 consecutive positions.
  __device__ void load(const TapPairs& taps) {
#pragma unroll
    for (int block = 0; block < kBandBlocks; ++block) {
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        const int to = fragment_row() / 2 * 4 + i / 2 * 2 + fragment_row() % 2;
        const int from = i % 2 * 8 + 2 * fragment_pair();
        band_[block][i] =
            kLooksBack ? taps.falling(16 * block + to - from) : taps.rising(16 * block + from - to);
      }
    }
  }

  // Filters the sum of the `terms`, in the 8 rows from `row`. A lane gets their vector
  // swap_middle(lane()).
  template <class Signal, int kTerms>
  __device__ Values apply(const Signal (&terms)[kTerms], int row, FiniteCheck& check) const {
    float sums[2][4] = {};
#pragma unroll
    for (int term = kTerms - 1; term >= 0; --term) {
#pragma unroll
      for (int block = 0; block < kBandBlocks; ++block) {
        // The operand's upper half is the first block of each row, and its lower half the second.
        u32 a[4];
        terms[term].template load<false>(a, row, kLooksBack ? -2 * block : 2 * block,
                                         swap_middle(lane() / 8));
        multiply_add<T>(sums[0], a, band_[block][0], band_[block][1]);
        multiply_add<T>(sums[1], a, band_[block][2], band_[block][3]);
      }
    }
    // Two lanes trade halves, so that one has a vector of the first block and one of the second.
    const bool is_second = lane() % 2 != 0;
    Values results;
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const float first = sums[i / 2][i % 2], second = sums[i / 2][2 + i % 2];
      const float other = __shfl_xor_sync(~0u, is_second ? first : second, 1);
      results.at[i] = is_second ? other : first;
      results.at[4 + i] = is_second ? second : other;
    }
    // They all come from one row of the operand, so they are spoiled together.
    check.add(results.at[0]);
    return results;
  }

 private:
  u32 band_[kBandBlocks][4];
};

// A warp's sums for the taps' gradients. Element (i, j) adds up dz[t + i] x[t + j] over the starts
// t of x's vectors, so each diagonal belongs to one lag.
class LagSums {
 public:
  // For the 8 rows of x from `row`. The product of two second terms is too small to matter.
  template <class Signal>
  __device__ void add(const Signal (&x)[kXTerms], const Signal (&dz)[kDzTerms], int row) {
    u32 xs[kXTerms][kRowVectors];
#pragma unroll
    for (int term = 0; term < kXTerms; ++term)
      x[term].template load<true>(xs[term], row, 0, lane() / 8);
#pragma unroll
    for (int dz_term = 0; dz_term < kDzTerms; ++dz_term) {
#pragma unroll
      for (int step = 0; step <= kLagTiles; ++step) {
        // The operand has matrices 0, 1, 1 and 2 from there. It serves x's first two matrices in
        // one tile, and its last two in the tile before.
        u32 a[4];
        dz[dz_term].template load<true>(a, row, 2 * step, (lane() / 8 + 1) / 2);
#pragma unroll
        for (int x_term = 0; x_term < (dz_term == 0 ? kXTerms : 1); ++x_term) {
          const u32* b = xs[x_term];
          if (step < kLagTiles) multiply_add<T>(sums_[step], a, b[0], b[1]);
          if (step > 0) multiply_add<T>(sums_[step - 1], a, b[2], b[3]);
        }
      }
    }
  }

  // Calls take(lag, sum) in one lane for each lag.
  template <class Take>
  __device__ void for_each_diagonal(FiniteCheck& check, Take take) const {
#pragma unroll
    for (int group = 0; group < kLagGroups; ++group) {
      float sum = 0;
#pragma unroll
      for (int i = 0; i < 2; ++i) {
        // Column j of the group's diagonals is its 8 rows from row j, of which each lane has one.
        const int column = 2 * fragment_pair() + i;
        const float own = fragment_row() >= column ? element(group, i) : element(group + 1, i);
        sum += __shfl_sync(~0u, own, (lane() + 4 * column) % kWarpLanes);
      }
      sum += __shfl_xor_sync(~0u, sum, 1);
      sum += __shfl_xor_sync(~0u, sum, 2);
      const int lag = 8 * group + fragment_row();
      if (fragment_pair() != 0 || lag >= TAPS) continue;
      check.add(sum);
      take(lag, sum);
    }
  }

 private:
  __device__ float element(int group, int i) const { return sums_[group / 2][group % 2 * 2 + i]; }

  float sums_[kLagTiles][4] = {};
};

// A second term holds what rounding took from the first.
template <class Signal, int kTerms>
__device__ void store_terms(Signal (&terms)[kTerms], int slot, Values values) {
#pragma unroll
  for (Signal& term : terms) {
    const Packed rounded = values.packed();
    term[slot] = rounded;
    values = Values::of([&](int i) { return values.at[i] - rounded[i]; });
  }
}
