// What the depthwise kernels share. A thread has a patch of one target channel in registers, and
// reads the source through L1. Macros, besides the epilogue's:
//   ROWS, COLUMNS                 The patch. For a data gradient, multiples of the strides.
//   ROW_TAPS, COLUMN_TAPS         The taps held at once: all rows, and all columns or one
//   ROW_STRIDE, COLUMN_STRIDE, ROW_DILATION, COLUMN_DILATION, DATA_GRADIENT
//   CHANNELS_ARE_INNER            Whether a warp runs along channels, or else along patches
//   DENSE_ROWS                    Whether the operands' columns have a stride of 1
#pragma once

#include "cuda/device/launch_order.cuh"
#include "cuda/ops/convolution/common/operands.cuh"
#include "cuda/ops/convolution/grouped/depthwise_parameters.h"

// One axis of a patch. A data gradient's patches start at multiples of the stride in the padded
// target, so which tap joins which target to which source is known when compiling.
template <int kTargets, int kTaps, int kStride, int kDilation>
struct Axis {
  static constexpr int kReach = (kTaps - 1) * kDilation;
  static constexpr int kBefore = kReach / kStride;
  static constexpr int kSources =
      DATA_GRADIENT ? kBefore + kTargets / kStride : (kTargets - 1) * kStride + kReach + 1;

  // The tap between a target and a source, or -1.
  __device__ static constexpr int tap(int target, int source) {
    const int span =
        DATA_GRADIENT ? target - (source - kBefore) * kStride : source - target * kStride;
    return span >= 0 && span <= kReach && span % kDilation == 0 ? span / kDilation : -1;
  }
  __device__ static int first_target(int patch, int pad) {
    return patch * kTargets - (DATA_GRADIENT ? pad % kStride : 0);
  }
  // `first_tap` is 0 in a strided data gradient.
  __device__ static int first_source(int patch, int pad, int first_tap) {
    return DATA_GRADIENT
               ? patch * (kTargets / kStride) + pad / kStride - kBefore - first_tap * kDilation
               : patch * kTargets * kStride - pad + first_tap * kDilation;
  }
};
using Down = Axis<ROWS, ROW_TAPS, ROW_STRIDE, ROW_DILATION>;
using Across = Axis<COLUMNS, COLUMN_TAPS, COLUMN_STRIDE, COLUMN_DILATION>;

// Leaves the compiler room to issue many loads at once.
constexpr int kHeldValues = ROW_TAPS * COLUMN_TAPS + ROWS * COLUMNS;
constexpr int kResidentBlocks = kHeldValues > 60 ? 2 : kHeldValues > 32 ? 3 : 4;

struct Patch {
  int across, down, plane, image;

  __device__ Corner target(const ConvolutionOperands& operands, int channel) const {
    return {image, channel, plane, Down::first_target(down, operands.pad_rows),
            Across::first_target(across, operands.pad_columns)};
  }

  __device__ Rectangle<DENSE_ROWS> source(const DepthwiseParameters& p, int channel, int plane_tap,
                                          int column_tap) const {
    const ConvolutionOperands& operands = p.operands;
    int own = plane * p.plane_step - operands.pad_planes + plane_tap * p.plane_dilation;
    if constexpr (DATA_GRADIENT) {
      own = plane + operands.pad_planes - plane_tap * p.plane_dilation;
      if (p.plane_step > 1) own = own % p.plane_step == 0 ? own / p.plane_step : -1;
    }
    return {operands.source,
            {image, channel, own, Down::first_source(down, operands.pad_rows, 0),
             Across::first_source(across, operands.pad_columns, column_tap)}};
  }
};

// Loads each of a patch's sources once, and calls visit(value, row, column, row tap, column tap)
// for each target that meets it. The compiler drops the loads that none meets.
template <class Visit>
__device__ void slide(const Rectangle<DENSE_ROWS>& source, Visit visit) {
#pragma unroll
  for (int y = 0; y < Down::kSources; ++y) {
    float line[Across::kSources];
#pragma unroll
    for (int x = 0; x < Across::kSources; ++x) line[x] = source(y, x);
#pragma unroll
    for (int row = 0; row < ROWS; ++row) {
      if (Down::tap(row, y) < 0) continue;
#pragma unroll
      for (int i = 0; i < Across::kSources * COLUMNS; ++i) {
        const int x = i / COLUMNS, column = i % COLUMNS;
        if (Across::tap(column, x) < 0) continue;
        visit(line[x], row, column, Down::tap(row, y), Across::tap(column, x));
      }
    }
  }
}
