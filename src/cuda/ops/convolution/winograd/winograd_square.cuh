// Small squares of pixels or taps in registers: loading them, and transforming both their axes.
#pragma once

#include "cuda/device/types.cuh"
#include "cuda/ops/convolution/winograd/winograd_parameters.h"

using namespace glassdnn::cuda;
using namespace glassdnn::cuda::convolution;

template <int kSize, class Real = float>
struct Line {
  Real at[kSize];
};

// Where a square starts in a WinogradTensor.
struct Corner {
  int outer, inner, y, x;
};

// Behind a branch, each load could be made to wait for the one before it.
__device__ inline void load_if(bool wanted, const float* address, float& value) {
  asm volatile("{ .reg .pred wanted; setp.ne.b32 wanted, %2, 0; @wanted ld.global.f32 %0, [%1]; }"
               : "+f"(value)
               : "l"(address), "r"(int(wanted)));
}

__device__ inline void load_pair_if(bool wanted, const float* address, float& left, float& right) {
  asm volatile(
      "{ .reg .pred wanted; setp.ne.b32 wanted, %3, 0; @wanted ld.global.v2.f32 {%0, %1}, [%2]; }"
      : "+f"(left), "+f"(right)
      : "l"(address), "r"(int(wanted)));
}

template <int kSide, class Real = float>
struct Square {
  Real at[kSide][kSide];

  // Zeros outside the tensor. With kIsDense, the stride of x is 1. If kPair is not negative, the
  // columns from that one on form pairs, which are aligned to 8 bytes and exist together.
  template <bool kIsDense, int kPair = -1>
  __device__ static Square load(const WinogradTensor& tensor, Corner corner) {
    const auto& [data, extents, strides] = tensor;
    const int x_stride = kIsDense ? 1 : strides[3];
    const bool exists = (corner.outer < extents[0]) & (corner.inner < extents[1]);
    const float* row = data + int(u32(corner.outer) * strides[0] + u32(corner.inner) * strides[1] +
                                  u32(corner.y) * strides[2] + u32(corner.x) * x_stride);
    Square square{};
#pragma unroll
    for (int y = 0; y < kSide; ++y, row += strides[2]) {
      const bool has_row = exists & (u32(corner.y + y) < extents[2]);
#pragma unroll
      for (int x = 0; x < kSide; ++x) {
        const bool wanted = has_row & (u32(corner.x + x) < extents[3]);
        const auto starts_pair = [](int column) {
          return kPair >= 0 && column >= 0 && column % 2 == kPair && column + 1 < kSide;
        };
        if (starts_pair(x)) {
          load_pair_if(wanted, row + x, square.at[y][x], square.at[y][(x + 1) % kSide]);
        } else if (!starts_pair(x - 1)) {
          load_if(wanted, row + x * x_stride, square.at[y][x]);
        }
      }
    }
    return square;
  }

  // M S M', where `by` multiplies a line by M.
  template <int kResult>
  __device__ Square<kResult, Real> transformed(Line<kResult, Real> (*by)(Line<kSide, Real>)) const {
    Line<kSide, Real> columns[kResult];
#pragma unroll
    for (int y = 0; y < kSide; ++y) {
      Line<kSide, Real> row;
      memcpy(row.at, at[y], sizeof row);
      const Line<kResult, Real> changed = by(row);
#pragma unroll
      for (int x = 0; x < kResult; ++x) columns[x].at[y] = changed.at[x];
    }
    Square<kResult, Real> result;
#pragma unroll
    for (int x = 0; x < kResult; ++x) {
      const Line<kResult, Real> changed = by(columns[x]);
#pragma unroll
      for (int y = 0; y < kResult; ++y) result.at[y][x] = changed.at[y];
    }
    return result;
  }
};

// The points mix a filter's taps, so a gradient that is exactly 0 comes out as a rounding error of
// the others. `magnitude` is the sum of the terms' magnitudes: below two of its ulps, a sum has no
// digit that means anything.
__device__ inline float flush_rounding_error(float sum, float magnitude) {
  return fabs(sum) < 0x1p-22F * magnitude && !isinf(magnitude) ? 0 : sum;
}
