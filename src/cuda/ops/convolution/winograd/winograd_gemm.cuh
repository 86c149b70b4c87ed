// What the Winograd kernels share: the transforms of F(2x2, 3x3), and a block's sixteen GEMMs.
//
//   y  = A' [(G w G') * (B' x B)] A        B' = 1  0 -1  0    G = 1    0    0     A' = 1  1  1  0
//   dw = G' [(A dy A') * (B' x B)] G            0  1  1  0        0.5  0.5  0.5        0  1 -1 -1
//                                               0 -1  1  0        0.5 -0.5  0.5
//   where * multiplies point by point           0  1  0 -1        0    0    1
#pragma once

#include "cuda/device/launch_order.cuh"
#include "cuda/device/mma.cuh"
#include "cuda/ops/convolution/winograd/winograd_parameters.h"
#include "cuda/ops/convolution/winograd/winograd_square.cuh"

constexpr int kThreads = Winograd::kThreads, kPoints = Winograd::kPoints, kTileK = Winograd::kTileK;
constexpr int kRows = Winograd::kRows, kColumns = Winograd::kColumns;

__device__ inline Line<4> by_b_transposed(Line<4> v) {
  return {v.at[0] - v.at[2], v.at[1] + v.at[2], v.at[2] - v.at[1], v.at[1] - v.at[3]};
}
__device__ inline Line<4> by_g(Line<3> v) {
  const float ends = v.at[0] + v.at[2];
  return {v.at[0], 0.5F * (ends + v.at[1]), 0.5F * (ends - v.at[1]), v.at[2]};
}
// This and by_a both leave out the sign of the last point, which saves the latter a negation.
__device__ inline Line<3> by_g_transposed(Line<4> v) {
  const float mean = 0.5F * (v.at[1] + v.at[2]);
  return {v.at[0] + mean, 0.5F * (v.at[1] - v.at[2]), mean - v.at[3]};
}
__device__ inline Line<3> by_magnitudes_of_g_transposed(Line<4> v) {
  const float mean = 0.5F * (fabs(v.at[1]) + fabs(v.at[2]));
  return {fabs(v.at[0]) + mean, mean, mean + fabs(v.at[3])};
}
__device__ inline Line<4> by_a(Line<2> v) {
  return {v.at[0], v.at[0] + v.at[1], v.at[0] - v.at[1], v.at[1]};
}
__device__ inline Line<2> by_a_transposed(Line<4> v) {
  return {v.at[0] + v.at[1] + v.at[2], v.at[1] - v.at[2] - v.at[3]};
}

// One step of an operand of all sixteen GEMMs. Quads of its lines are swizzled by k, so a warp may
// write along either axis.
template <int kLines>
struct alignas(16) OperandTile {
  float at[kPoints][kTileK][kLines];

  __device__ void put(int k, int line, const Square<4>& points) {
#pragma unroll
    for (int i = 0; i < kPoints; ++i) at[i][k][line ^ 4 * k] = points.at[i / 4][i % 4];
  }
  // `line` is even.
  __device__ void put(int k, int line, const Square<4>& points, const Square<4>& next) {
#pragma unroll
    for (int i = 0; i < kPoints; ++i) {
      *reinterpret_cast<float2*>(&at[i][k][line ^ 4 * k]) = {points.at[i / 4][i % 4],
                                                             next.at[i / 4][i % 4]};
    }
  }
  // Quad `own + 4 * group`, for `own` below 4.
  __device__ Vector<float, 4> quad(int point, int k, int own, int group) const {
    const float* first = &at[point][0][4 * (own ^ k % 4)];
    return *reinterpret_cast<const Vector<float, 4>*>(first + k * kLines + 16 * (group ^ k / 4));
  }
};

struct Stage {
  OperandTile<kRows> rows;
  OperandTile<kColumns> columns;
};

// The k and the line that a thread transforms. Adjacent threads follow the tensor's contiguous
// axis.
template <bool kKMajor>
struct Share {
  u32 cell = threadIdx.x % (kTileK * kColumns);
  int k = kKMajor ? cell % kTileK : cell / kColumns;
  int line = kKMajor ? cell / kTileK : cell % kColumns;
};

__device__ inline Corner corner_of_tile(const WinogradParameters& p, int tile, int channel) {
  const int x = 2 * p.tiles_across.divmod(tile);
  const int y = 2 * p.tiles_down.divmod(tile);
  return {tile, channel, y, x};
}

__device__ inline Corner corner_of_patch(const WinogradParameters& p, Corner tile) {
  return {tile.outer, tile.inner, tile.y + p.top, tile.x + p.left};
}

// Half a warp has one point, and a thread 16 of its rows by 8 of its columns, in quads. Lanes that
// differ in bit 0 read the same rows, and those that differ in bit 1 the same columns, which halves
// the cycles of a load from shared memory.
class Gemms {
 public:
  // fetch(step) loads a step into registers, even the one after the last, and put(stage) transforms
  // it. copy(step, stage) starts the asynchronous copies of what needs no transform.
  template <class Fetch, class Put, class Copy>
  __device__ void run(int steps, Fetch fetch, Put put, Copy copy) {
    Stage* const stages = reinterpret_cast<Stage*>(shared_memory());
    const bool is_early = threadIdx.x < kThreads / 2;
    fetch(0);
    copy(0, stages[0]);
    put(stages[0]);
    fetch(1);
#pragma unroll 1
    for (int step = 0; step < steps; ++step) {
      wait_for_copies<0>();
      __syncthreads();  // This stage is complete, and the other one is free.
      Stage& next = stages[~step & 1];
      if (step + 1 < steps) copy(step + 1, next);
      const auto load_next = [&](bool early) {
        if (early != is_early || step + 1 == steps) return;
        put(next);
        // Without this branch, ptxas loads into other registers, and then waits to copy them back.
        if (step + 2 < steps) fetch(step + 2);
      };
      // Of a scheduler's two warps, one multiplies while the other loads.
      load_next(true);
      multiply(stages[step & 1]);
      load_next(false);
    }
  }

  // Calls visit(row, column, points) for each cell. The points meet in shared memory, half of the
  // rows at a time. Neighbouring columns change places there, which keeps each accumulator and its
  // column's operand in different register banks.
  template <bool kAlongRows, class Visit>
  __device__ void finish(Visit visit) const {
    constexpr int kHalf = kRows / 2;
    using Sheets = float[kPoints][kHalf][kColumns + 4];
    static_assert(sizeof(Sheets) <= Winograd::kSharedBytes && kHalf == kColumns);
    Sheets& sheets = *reinterpret_cast<Sheets*>(shared_memory());
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      __syncthreads();  // The stages, or the sheets before, have been read.
#pragma unroll
      for (int i = 0; i < 16; ++i) {
        const int row = i / 2, group = i % 2;
        const float* quad = &acc_[8 * half + row][4 * group];
        *reinterpret_cast<float4*>(
            &sheets[point_][row / 4 * 16 + 4 * own_row_ + row % 4][16 * group + 4 * own_column_]) =
            {quad[1], quad[0], quad[3], quad[2]};
      }
      __syncthreads();
#pragma unroll 1
      for (u32 cell = threadIdx.x; cell < kHalf * kColumns; cell += kThreads) {
        const int row = kAlongRows ? cell % kHalf : cell / kColumns;
        const int column = kAlongRows ? cell / kHalf : cell % kColumns;
        Square<4> points;
#pragma unroll
        for (int i = 0; i < kPoints; ++i) points.at[i / 4][i % 4] = sheets[i][row][column ^ 1];
        visit(half * kHalf + row, column, points);
      }
    }
  }

 private:
  __device__ static char* shared_memory() {
    extern __shared__ __align__(16) char dynamic_shared[];
    return dynamic_shared;
  }

  __device__ void multiply(const Stage& stage) {
#pragma unroll
    for (int k = 0; k < kTileK; ++k) {
      Vector<float, 4> rows[4], columns[2];
#pragma unroll
      for (int i = 0; i < 2; ++i) columns[i] = stage.columns.quad(point_, k, own_column_, i);
#pragma unroll
      for (int i = 0; i < 4; ++i) rows[i] = stage.rows.quad(point_, k, own_row_, i);
#pragma unroll
      for (int i = 0; i < 16 * 8; ++i) {
        const int row = i / 8, column = i % 8;
        acc_[row][column] += rows[row / 4].at[row % 4] * columns[column / 4].at[column % 4];
      }
    }
  }

  int point_ = threadIdx.x / 16;
  int own_row_ = threadIdx.x / 2 % 2 + threadIdx.x / 8 % 2 * 2;
  int own_column_ = threadIdx.x % 2 + threadIdx.x / 4 % 2 * 2;
  float acc_[16][8] = {};
};
