// A member's share of the recurrent weights, on chip, and its multiplication by a team's vectors.
#pragma once

#include "cuda/device/mma.cuh"
#include "cuda/ops/rnn/persistent_config.cuh"

constexpr int kFragments = kShape.fragments();
constexpr int kWindowChunks = kShape.window_chunks();

// A lane's part of some chunks of the vectors.
using Window = uint4[kWindowChunks][kColumnTiles];

// The weight that `member` has at this row and k of its GEMM, or zero in the padding.
__device__ inline Element weight_at(const Element* weights, int member, int row, int k) {
  int gate, gate_unit, state_unit;
  if constexpr (BACKWARD) {
    gate = k / kUnits % kGates;
    gate_unit = (kScatters ? member : k / (kUnits * kGates)) * kUnits + k % kUnits;
    state_unit = (kScatters ? 0 : member * kUnits) + row;
  } else {
    gate = row % kGates;
    gate_unit = member * kUnits + row / kGates;
    state_unit = k;
  }
  if (row >= kRows || k >= kSizeK || max(gate_unit, state_unit) >= kHidden) return {};
  return weights[(gate * kHidden + gate_unit) * kHidden + state_unit];
}

// The calling thread's 16 bytes of a fragment, numbered as [tile][chunk][half].
__device__ inline uint4 gather_fragment(const Element* weights, int member, int fragment) {
  const Lane lane;
  const int row = lane.row(fragment / (2 * kChunks));
  const int k = lane.first_k(fragment / 2 % kChunks) + fragment % 2 * 2 * kWordElements;
  u32 words[4];
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    const auto weight = [&](int next) {
      return widen(weight_at(weights, member, row + i % 2, k + i / 2 * kWordElements + next));
    };
    if constexpr (kWordElements == 2) {
      words[i] = narrow_pair<Element>(weight(0), weight(1));
    } else {
      words[i] = __float_as_uint(weight(0));
#if TENSOR_CORES
      words[i] = round_to_tf32(words[i]);
#endif
    }
  }
  return {words[0], words[1], words[2], words[3]};
}

// The accumulators of one tile of rows and one of columns.
class TileAccumulators {
 public:
  __device__ void add(int half, uint4 weights, uint4 vector) {
    float(&acc)[4] = acc_[half % kChains];
    const u32 first = half == 0 ? vector.x : vector.z, second = half == 0 ? vector.y : vector.w;
#if TENSOR_CORES
    multiply_add<Element>(acc, {weights.x, weights.y, weights.z, weights.w}, first, second);
#else
    acc[0] = fmaf(__uint_as_float(weights.x), __uint_as_float(first), acc[0]);
    acc[2] = fmaf(__uint_as_float(weights.y), __uint_as_float(first), acc[2]);
    acc[0] = fmaf(__uint_as_float(weights.z), __uint_as_float(second), acc[0]);
    acc[2] = fmaf(__uint_as_float(weights.w), __uint_as_float(second), acc[2]);
#endif
  }

  static constexpr int kLaneColumns = TENSOR_CORES ? 2 : 1;

  // Calls take(sums) with the sums of the lane's two rows in column Lane::sum_column() + column.
  template <class Take>
  __device__ void finish(int column, Take take) const {
    const auto total = [&](int i) {
      return kChains == 1 ? acc_[0][i] : acc_[0][i] + acc_[kChains - 1][i];
    };
    float2 sums{total(column), total(column + 2)};
    if constexpr (!TENSOR_CORES) {
#pragma unroll
      for (int distance = 1; distance < 4; distance *= 2) {
        sums.x += __shfl_xor_sync(~0u, sums.x, distance);
        sums.y += __shfl_xor_sync(~0u, sums.y, distance);
      }
    }
    if (TENSOR_CORES || Lane().quarter == 0) take(sums);
  }

 private:
  // With few tiles at work, each instruction would wait for the one before it.
  static constexpr int kChains = kShape.open_tiles() * kColumnTiles <= 2 ? 2 : 1;

  float acc_[kChains][4] = {};
};

class Gemm {
 public:
  // `fragments` are the member's, from gather_fragment().
  __device__ explicit Gemm(const uint4* fragments) {
#pragma unroll
    for (int i = 0; i < kFragments; ++i) {
      const uint4 fragment = fragments[i * kPersistentThreads + threadIdx.x];
      if (is_held(i)) {
        held_[held_before(i)] = fragment;
      } else {
        in_shared_memory(i) = fragment;
      }
    }
  }

  // Calls take(tile, i, sums) with this warp's part of the sums of the lane's two rows of a tile,
  // in column Lane::sum_column() + i. vectors.request() starts to load a window, and
  // vectors.confirm() waits until it has arrived.
  template <class Vectors, class Take>
  __device__ void multiply(const Vectors& vectors, int round, Take take) const {
    Window windows[2];
    vectors.request(round, windows[0], 0);
#pragma unroll
    for (int first_tile = 0; first_tile < kTiles; first_tile += kOpenTiles) {
      TileAccumulators acc[kOpenTiles][kColumnTiles];
#pragma unroll
      for (int w = 0; w < kWindows; ++w) {
        // With several windows all tiles are open, so each window is loaded once.
        if (first_tile == 0) vectors.confirm(round, windows[w % 2], w * kWindowChunks);
        if (w + 1 < kWindows) vectors.request(round, windows[(w + 1) % 2], (w + 1) * kWindowChunks);
        add_window(acc, first_tile, w * kWindowChunks, windows[w % 2]);
      }
      // A warp polls only its own chunks, so a slower one may still be reading the earlier sums.
      if (kRoute == ExchangeRoute::kMailbox && first_tile == 0) __syncthreads();
#pragma unroll
      for (int i = 0; i < kColumnTiles * TileAccumulators::kLaneColumns; ++i) {
        const int column_tile = i / TileAccumulators::kLaneColumns,
                  column = i % TileAccumulators::kLaneColumns;
#pragma unroll
        for (int tile = 0; tile < kOpenTiles; ++tile) {
          acc[tile][column_tile].finish(column, [&](float2 pair) {
            take(first_tile + tile, column_tile * kTileColumns + column, pair);
          });
        }
      }
    }
  }

 private:
  static constexpr int kOpenTiles = kShape.open_tiles(), kWindows = kShape.windows();

  // Fragments in registers and in shared memory alternate evenly, so that shared memory and the
  // tensor cores work at once.
  __device__ static int held_before(int fragment) { return fragment * HELD / kFragments; }
  __device__ static bool is_held(int fragment) {
    return held_before(fragment + 1) > held_before(fragment);
  }
  // Only the thread that stored a fragment reads it.
  __device__ uint4& in_shared_memory(int fragment) const {
    return shared_at<uint4>(first_shared_)[(fragment - held_before(fragment)) * kPersistentThreads];
  }

  __device__ __forceinline__ void add_window(TileAccumulators (&acc)[kOpenTiles][kColumnTiles],
                                             int first_tile, int first_chunk,
                                             const Window& window) const {
#pragma unroll
    for (int half = 0; half < 2 * kWindowChunks; ++half) {
#pragma unroll
      for (int tile = 0; tile < kOpenTiles; ++tile) {
        const int i = 2 * ((first_tile + tile) * kChunks + first_chunk) + half;
        const uint4 weights = is_held(i) ? held_[held_before(i)] : in_shared_memory(i);
#pragma unroll
        for (int j = 0; j < kColumnTiles; ++j) {
          acc[tile][j].add(half % 2, weights, window[half / 2][j]);
        }
      }
    }
  }

  const u32 first_shared_ = pinned(shared_base() + threadIdx.x * 16);
  uint4 held_[HELD];
};
