// Some filter-gradient kernels multiply x by zeros that pad dy. A finite result is still right, but
// an infinite x puts NaN into taps that never read it. These slow functions recompute such taps
// from the definition. Macro: ELEMENT.
#pragma once

#include "cuda/device/types.cuh"
#include "cuda/ops/convolution/common/pixel_sum.h"

using glassdnn::cuda::convolution::PixelSum;

struct Point {
  int image, channel, at[3];
};

// 0 outside the tensor.
__device__ inline float element_at(const void* data, const i64* strides, const int* extents,
                                   const Point& point) {
  i64 offset = point.image * strides[0] + point.channel * strides[1];
#pragma unroll
  for (int axis = 0; axis < 3; ++axis) {
    if (u32(point.at[axis]) >= extents[2 + axis]) return 0;
    offset += point.at[axis] * strides[2 + axis];
  }
  return widen(static_cast<const ELEMENT*>(data)[offset]);
}

// What one pixel of dy adds to w's element at `tap`, whose image is the filter.
__device__ inline float term_of(const PixelSum& p, const Point& tap, Point pixel) {
  pixel.channel = tap.image;
  Point source{pixel.image, tap.image / p.group_filters * p.group_channels + tap.channel};
#pragma unroll
  for (int axis = 0; axis < 3; ++axis) {
    const int place = p.flips ? p.taps[axis] - 1 - tap.at[axis] : tap.at[axis];
    source.at[axis] = pixel.at[axis] - p.pad[axis] + place * p.dilation[axis];
  }
  return element_at(p.x, p.x_strides, p.x_extents, source) *
         element_at(p.dy, p.dy_strides, p.dy_extents, pixel);
}
