// What the im2col kernels share. Macro: AXES (2 or 3).
#pragma once

#include "cuda/device/launch_order.cuh"
#include "cuda/device/tma.cuh"
#include "cuda/gemm/sm90/hopper_main_loop.cuh"
#include "cuda/ops/convolution/sm90/hopper_convolution_parameters.h"

using namespace glassdnn::cuda;
using namespace glassdnn::cuda::convolution;

__device__ inline Pixel<AXES> origin_of(const HopperShape& shape, int position) {
  Pixel<AXES> origin;
#pragma unroll
  for (int axis = 0; axis < AXES; ++axis) {
    const PositionAxis& along = shape.axes[axis];
    origin.at[axis] = along.lower + along.positions.divmod(position) * along.source_stride;
  }
  origin.image = position;
  return origin;
}

// From a position's origin to one tap of a filter gradient's window.
__device__ inline void offsets_of(const HopperShape& shape, int tap, int (&offsets)[AXES]) {
#pragma unroll
  for (int axis = 0; axis < AXES; ++axis) {
    const PositionAxis& along = shape.axes[axis];
    offsets[axis] = along.window.divmod(tap) * along.runs[0].offset_step;
  }
}
