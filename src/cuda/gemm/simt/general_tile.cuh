// A block's tile of a GEMM on the FMA units. Macro: CONFIG, a GeneralConfig.
#pragma once

#include "cuda/gemm/simt/general_operand.cuh"

constexpr glassdnn::cuda::GeneralConfig kConfig CONFIG;
constexpr int kRows = kConfig.rows, kColumns = kConfig.columns, kTileK = kConfig.kTileK;
constexpr int kRowPatches = kConfig.row_patches, kColumnPatches = kConfig.column_patches;
// Patch i of all threads forms a sub-tile, called a sheet.
constexpr int kSheetRows = kRows / kRowPatches, kSheetColumns = kColumns / kColumnPatches;
static_assert(kSheetRows * kSheetColumns == 16 * kThreads);

// One step of the left or the right matrix, on its way through registers to shared memory.
template <int kLines, bool kIsKMajor>
struct Staged {
  using Tile = Sum[kTileK][kLines + 4];
  static constexpr int kCount = kLines * kTileK / kThreads;
  Sum values[kCount];

  __device__ static int line(int index) {
    return kIsKMajor ? threadIdx.x / kTileK + index * (kThreads / kTileK) : threadIdx.x % kLines;
  }
  __device__ static int k_of(int index) {
    return kIsKMajor ? threadIdx.x % kTileK : threadIdx.x / kLines + index * (kThreads / kLines);
  }

  template <class Element>
  __device__ void fetch(Element element) {
#pragma unroll
    for (int index = 0; index < kCount; ++index) values[index] = element(line(index), k_of(index));
  }

  __device__ void put(Tile& tile) const {
#pragma unroll
    for (int index = 0; index < kCount; ++index) tile[k_of(index)][line(index)] = values[index];
  }
};

using Accumulators = Sum[4 * kRowPatches][4 * kColumnPatches];

// One step of both matrices, in shared memory.
struct Operands {
  alignas(32) Sum left[kTileK][kRows + 4];
  alignas(32) Sum right[kTileK][kColumns + 4];
};

__device__ inline int patch_row() { return threadIdx.x / (kSheetColumns / 4) * 4; }
__device__ inline int patch_column() { return threadIdx.x % (kSheetColumns / 4) * 4; }

__device__ void multiply_step(const Operands& operands, Accumulators& acc) {
  using Four = Vector<Sum, 4>;
#pragma unroll
  for (int k = 0; k < kTileK; ++k) {
    Four left[kRowPatches], right[kColumnPatches];
#pragma unroll
    for (int patch = 0; patch < kRowPatches; ++patch) {
      left[patch] =
          reinterpret_cast<const Four&>(operands.left[k][patch * kSheetRows + patch_row()]);
    }
#pragma unroll
    for (int patch = 0; patch < kColumnPatches; ++patch) {
      right[patch] =
          reinterpret_cast<const Four&>(operands.right[k][patch * kSheetColumns + patch_column()]);
    }
#pragma unroll
    for (int row = 0; row < 4 * kRowPatches; ++row) {
#pragma unroll
      for (int column = 0; column < 4 * kColumnPatches; ++column) {
        acc[row][column] += left[row / 4].at[row % 4] * right[column / 4].at[column % 4];
      }
    }
  }
}

// Accumulates a stretch of `length` values of K. `left_at(row, k)` and `right_at(column, k)` give
// the elements, and zeros past the end. Each step's FMAs overlap the next step's loads.
template <bool kLeftIsKMajor, bool kRightIsKMajor, class LeftAt, class RightAt>
__device__ void multiply_stretch(int length, LeftAt left_at, RightAt right_at, Operands& operands,
                                 Accumulators& acc) {
  Staged<kRows, kLeftIsKMajor> left;
  Staged<kColumns, kRightIsKMajor> right;
  const auto fetch = [&](int first) {
    left.fetch([&](int row, int k) { return left_at(row, first + k); });
    right.fetch([&](int column, int k) { return right_at(column, first + k); });
  };
  const auto run = [&](Accumulators& totals) {
    fetch(0);
#pragma unroll 1
    for (int first = 0; first < length; first += kTileK) {
      left.put(operands.left);
      right.put(operands.right);
      __syncthreads();
      if (first + kTileK < length) fetch(first + kTileK);
      multiply_step(operands, totals);
      __syncthreads();
    }
  };
  if constexpr (kRowPatches * kColumnPatches == 1) {
    // Where registers allow, each stretch is summed apart, which keeps long sums accurate.
    Accumulators stretch = {};
    run(stretch);
#pragma unroll
    for (int index = 0; index < 16; ++index) {
      acc[index / 4][index % 4] += stretch[index / 4][index % 4];
    }
  } else {
    run(acc);
  }
}

using Sheet = Sum[kSheetRows][kSheetColumns + 1];

// Calls store(row, column, sum) for every element of the tile. Sheets pass through shared memory,
// so that neighbouring threads follow the result's own order.
template <bool kRunsAlongRows, class Store>
__device__ void store_sheets(const Accumulators& acc, Sheet& sheet, Store store) {
#pragma unroll
  for (int patch = 0; patch < kRowPatches * kColumnPatches; ++patch) {
    const int down = patch / kColumnPatches, across = patch % kColumnPatches;
#pragma unroll
    for (int index = 0; index < 16; ++index) {
      sheet[patch_row() + index / 4][patch_column() + index % 4] =
          acc[4 * down + index / 4][4 * across + index % 4];
    }
    __syncthreads();
#pragma unroll 2
    for (int index = threadIdx.x; index < kSheetRows * kSheetColumns; index += kThreads) {
      const int y = kRunsAlongRows ? index % kSheetRows : index / kSheetColumns;
      const int x = kRunsAlongRows ? index / kSheetRows : index % kSheetColumns;
      store(down * kSheetRows + y, across * kSheetColumns + x, sheet[y][x]);
    }
    __syncthreads();
  }
}
