// A long filter and its gradient as GEMMs, for 16-bit elements. Each warp works independently.
//
// A tile is 1,024 positions of one channel, folded into 16 rows of 8 vectors. Matrix m is the
// vector that lies m after the start of each row, so from m = 8 on it reaches into the next rows.
// Wide rows save shared-memory traffic: each operand that is loaded feeds up to 8 mmas.
#pragma once

#include "cuda/device/mma.cuh"
#include "cuda/ops/causal/line.cuh"

static_assert(kVector == 8 && sizeof(T) == 2);

constexpr int kRowVectors = 8;
// A warp moves a tile in rounds of one vector for each lane.
constexpr int kRounds = kToeplitzVectors / kWarpLanes;
// How many vectors the filter reaches, and the same in whole operands of two matrices.
constexpr int kReach = (TAPS + 6) / kVector, kMargin = (kReach + 1) / 2 * 2;
constexpr int kMatrices = kRowVectors + kMargin;
static_assert(kMargin <= kWarpLanes);

// The row of an mma's fragment that this lane holds, and which pair of its columns.
__device__ inline int fragment_row() { return lane() / 4; }
__device__ inline int fragment_pair() { return lane() % 4; }

// A tile in shared memory, and a margin before or after it.
class Signal {
 public:
  // A vector of padding after each row keeps the rows of a matrix in different banks.
  __device__ Packed& operator[](int slot) { return vectors_[slot + slot / kRowVectors]; }

  // This lane's row of a matrix, in the accumulator layout. `half` picks rows 0 to 7, or 8 to 15.
  __device__ Packed& fragment(int matrix, int half) {
    return at(8 * half + fragment_row(), matrix);
  }

  // Loads `matrix` and the next. The registers hold both halves of one and then of the other, or if
  // kInterleaves both upper halves and then both lower ones.
  template <bool kTransposed, bool kInterleaves = false>
  __device__ void load(u32 (&operand)[4], int matrix) {
    const int half = lane() / (kInterleaves ? 16 : 8) % 2;
    const int is_next = lane() / (kInterleaves ? 8 : 16) % 2;
    // A matrix past the margin feeds only unused results, so any valid address will do.
    const int step = matrix + 1 == kMatrices ? 0 : (matrix + 1) % kRowVectors == 0 ? 2 : 1;
    const Packed* row = &at(8 * half + lane() % 8, matrix) + is_next * step;
    load_matrices<kTransposed>(operand, shared_address(row));
  }

  // Keeps what the next tile shares with this one: forward the end, and backward the start. The
  // other 128 slots, from kNewSlot on, are then free.
  __device__ void carry() {
    __syncwarp();
    if (lane() < kMargin) (*this)[kCarriedSlot + lane()] = (*this)[kSharedSlot + lane()];
    __syncwarp();
  }

  static constexpr int kNewSlot = BACKWARD ? 0 : kMargin;
  static constexpr int kCarriedSlot = BACKWARD ? kToeplitzVectors : 0;

 private:
  static constexpr int kSharedSlot = kToeplitzVectors - kCarriedSlot;
  static constexpr int kSlots = kToeplitzVectors + kMargin;

  __device__ Packed& at(int row, int matrix) {
    return vectors_[row * (kRowVectors + 1) + matrix + matrix / kRowVectors];
  }

  Packed vectors_[kSlots + (kSlots - 1) / kRowVectors];
};

// The 8 x 8 blocks of the filter's Toeplitz matrix, which looks back, and of its transpose. They
// are in shared memory, as each pair of neighbouring taps.
class Band {
 public:
  // 32 threads share the work by their `rank`.
  __device__ void fill(const T* w, i64 tap_stride, int rank) {
    const auto tap = [&](int lag) -> u32 {
      return lag >= 0 && lag < TAPS ? w[tap_offset<TAPS>(0, lag, tap_stride)].bits : 0;
    };
#pragma unroll
    for (int first = 0; first < kCount; first += kWarpLanes) {
      const int lag = first + rank - kLeadingZeros;
      const u32 own = tap(lag), neighbour = tap(kPairsLookBack ? lag - 1 : lag + 1);
      if (first + rank < kCount) pairs_[first + rank] = own | neighbour << 16;
    }
  }

  // This lane's part of the block that joins vectors `distance` apart. An MMA needs two blocks in
  // consecutive registers. The load is volatile because the compiler would otherwise share it
  // between two such pairs, and copy the register before every MMA.
  __device__ u32 block(int distance, bool looks_back) const {
    if (distance < 0 || distance > kReach) return 0;
    const int offset = fragment_row() - 2 * fragment_pair();
    const volatile u32* center = pairs_ + kLeadingZeros + kVector * distance;
    if (looks_back == kPairsLookBack) return center[looks_back ? offset : -offset];
    return __byte_perm(center[1 - offset], 0, 0x1032);
  }

 private:
  // Only the gradient of SiLU needs both directions, and swaps the pairs for the second.
  static constexpr bool kPairsLookBack = !BACKWARD || SILU;
  static constexpr int kLeadingZeros = 8, kCount = kLeadingZeros + kVector * (kReach + 1);
  u32 pairs_[kCount];
};

// A tile's results. Looking back, the margin lies before the tile, and otherwise after it.
// To save registers, it can be for every kStep-th vector of a row, from `first`.
template <bool kLooksBack, int kStep = 1>
class Filtered {
 public:
  __device__ explicit Filtered(float bias = 0, int first = 0) : first_(first) {
#pragma unroll
    for (int i = 0; i < 4 * kCount; ++i) acc_[i / 4][i % 4] = bias;
  }

  __device__ void add(Signal& signal, const Band& band) {
    add_band<kReach>(signal, [&](int distance) { return band.block(distance, kLooksBack); });
  }

  // Adds factor * signal. In the band, the factor would be rounded together with a tap.
  __device__ void add_scaled(Signal& signal, T factor) {
    const bool is_diagonal = fragment_row() / 2 == fragment_pair();
    const u32 diagonal = is_diagonal ? u32(factor.bits) << fragment_row() % 2 * 16 : 0;
    add_band<0>(signal, [=](int distance) { return distance == 0 ? diagonal : 0; });
  }

  // Calls take(matrix, half, results) for each of this lane's pairs of neighbouring results.
  template <class Take>
  __device__ void for_each_pair(FiniteCheck& check, Take take) const {
#pragma unroll
    for (int i = 0; i < 2 * kCount; ++i) {
      const float* pair = acc_[i / 2] + i % 2 * 2;
      check.add(pair[0]);  // A non-finite input spoils a whole accumulator row.
      take(first_ + i / 2 * kStep, i % 2, float2{pair[0], pair[1]});
    }
  }

 private:
  static constexpr int kCount = kRowVectors / kStep;

  template <int kWidth, class Block>
  __device__ void add_band(Signal& signal, Block block) {
    u32 b[kWidth + 2][2];  // By the greater of their two distances.
    bool is_loaded[kWidth + 2] = {};
#pragma unroll
    for (int matrix = 0; matrix < kMatrices; matrix += 2) {
      if (kLooksBack ? matrix + 1 < kMargin - kWidth : matrix >= kRowVectors + kWidth) continue;
      u32 a[4];
      signal.load<false>(a, matrix);
#pragma unroll
      for (int i = 0; i < kCount; ++i) {
        const int to = first_ + i * kStep;
        const int first = kLooksBack ? kMargin + to - matrix : matrix - to;
        const int second = kLooksBack ? first - 1 : first + 1;
        if (max(first, second) < 0 || min(first, second) > kWidth) continue;
        const int far = max(first, second);
        if (!is_loaded[far]) b[far][0] = block(first), b[far][1] = block(second);
        is_loaded[far] = true;
        multiply_add<T>(acc_[i], a, b[far][0], b[far][1]);
      }
    }
  }

  int first_;
  float acc_[kCount][4];
};

// Calls visit(first) for each Filtered of a tile. A real loop keeps the compiler from starting on
// two at once, and then spilling.
template <int kStep, class Visit>
__device__ void for_each_step(Visit visit) {
  static_assert(kStep <= 2);
#pragma unroll 1
  for (int first = 0; first < kStep; ++first) first == 0 ? visit(0) : visit(1);
}

// A warp's accumulators for the taps' gradients. Element (i, j) adds up dz[t + i] x[t + j] over the
// starts t of x's vectors, so each diagonal belongs to one lag.
class LagSums {
 public:
  // For the tile that starts at `x_slot` of each of x's terms, and at slot 0 of dz.
  template <int kTerms>
  __device__ void add(Signal* x, int x_slot, Signal& dz) {
    u32 b[kTerms][kRowVectors / 2][4];
#pragma unroll
    for (int i = 0; i < kTerms * kRowVectors / 2; ++i) {
      x[i % kTerms].load<true>(b[i % kTerms][i / kTerms], x_slot + i / kTerms * 2);
    }
#pragma unroll
    for (int matrix = 0; matrix < kRowVectors + 2 * (kTiles - 1); ++matrix) {
      u32 a[4];
      dz.load<true, true>(a, matrix);
      if (!kGated && matrix < kRowVectors && matrix % 2 == 0) {
        const u32 ones = narrow_pair<T>(1, 1);
        multiply_add<T>(dz_acc_, a, ones, ones);
      }
#pragma unroll
      for (int i = 0; i < kTerms * kRowVectors; ++i) {
        const int term = i / kRowVectors, vector = i % kRowVectors, distance = matrix - vector;
        if (distance < 0 || distance % 2 != 0 || distance / 2 >= kTiles) continue;
        const u32* halves = b[term][vector / 2] + vector % 2 * 2;
        multiply_add<T>(acc_[distance / 2], a, halves[0], halves[1]);
      }
    }
  }

  // Calls take(lag, sum) in one lane for each lag.
  template <class Take>
  __device__ void for_each_diagonal(FiniteCheck& check, Take take) const {
#pragma unroll
    for (int group = 0; group < (TAPS + 7) / 8; ++group) {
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

  // The sum of dz, which is the gradient of a plain bias.
  __device__ void save_dz_sum(Real* to) const {
    save_warp_sum(fragment_pair() == 0 ? dz_acc_[0] + dz_acc_[2] : 0, to);
  }

 private:
  static constexpr int kTiles = kReach / 2 + 1;  // Of 16 x 8 accumulators.

  __device__ float element(int group, int i) const {
    return group > kReach ? 0 : acc_[group / 2][group % 2 * 2 + i];
  }

  float acc_[kTiles][4] = {}, dz_acc_[4] = {};
};

// Splits fp32 values into two 16-bit terms for the tensor cores: the rounded
// value and the residual.
__device__ inline void split(float2 pair, u32& rounded, u32& rest) {
  const u32 bits = narrow_pair<T>(pair.x, pair.y);
  const float2 kept = widen_pair<T>(bits);
  rounded = bits;
  rest = narrow_pair<T>(pair.x - kept.x, pair.y - kept.y);
}

// The order of a part's tiles. The backward pass goes back in time, so that in both directions a
// tile's margin comes from the previous tile. If the margin must be computed, step -1 does that for
// the part's first tile.
class TileOrder {
 public:
  __device__ TileOrder(const TimeWalk& walk, u32 part, bool computes_margin)
      : steps(tiles_of_part(walk, part)),
        first_step(computes_margin && part != (BACKWARD ? walk.parts - 1 : 0) ? -1 : 0),
        first_tile_(part * walk.tiles_per_part + (BACKWARD ? steps - 1 : 0)) {}

  // The tile's first vector in the line.
  __device__ int start(int step) const {
    return (first_tile_ + (BACKWARD ? -step : step)) * kToeplitzVectors;
  }

  int steps, first_step;

 private:
  int first_tile_;
};
