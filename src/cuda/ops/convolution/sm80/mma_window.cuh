// From the indices of the implicit matrices to places in the tensors. Offsets are in vectors, and
// leave out the group. A source element is found by adding a Position and a Tap.
#pragma once

#include "cuda/gemm/sm80/mma_tile.cuh"
#include "cuda/ops/convolution/common/pass.cuh"
#include "cuda/ops/convolution/sm80/mma_parameters.h"

using glassdnn::cuda::convolution::MmaParameters;
using glassdnn::cuda::convolution::StridePhase;

// Spatial axes. A 1x1 convolution of dense tensors has none: it treats each pixel as an image.
constexpr int kAxes = AXES;
// Whether a window can leave the source.
constexpr bool kChecksBounds = CHECKS_BOUNDS;

struct Position {
  u32 source;
  u32 coordinates;  // In the source, packed.
  u32 pixel;
  bool has_pixel;  // False past the end of a short phase.
};

struct Tap {
  int channel;  // Of the source. The offsets are those of channel 0.
  u32 source;
  u32 coordinates;
  u32 filter;
};

// One stride phase on each axis.
struct Window {
  const MmaParameters& p;
  StridePhase phases[3];

  __device__ explicit Window(const MmaParameters& parameters) : p(parameters) {
#pragma unroll
    for (int axis = 0; axis < kAxes; ++axis) {
      phases[axis] = {0, p.axes[axis].base.origin, p.axes[axis].base.first_tap,
                      p.axes[axis].base.taps};
    }
  }

  // How many pairs of a tap and a source channel there are.
  __device__ int size_k() const {
    int size_k = p.source_channels.value;
#pragma unroll
    for (int axis = 0; axis < kAxes; ++axis) size_k *= phases[axis].taps.value;
    return size_k;
  }

  // `index` counts positions, the last axis fastest and the image slowest.
  template <bool kIsSpaced = false>
  __device__ Position position(int index) const {
    Position position{index * p.to_source.weights[kAxes], index * p.to_coordinates.weights[kAxes],
                      index * p.to_pixel.weights[kAxes], true};
#pragma unroll
    for (int axis = kAxes - 1; axis >= 0; --axis) {
      const auto& window = p.axes[axis];
      const u32 at = window.positions.divmod(index);
      position.source += index * p.to_source.weights[axis];
      position.coordinates += index * p.to_coordinates.weights[axis];
      position.pixel += index * p.to_pixel.weights[axis];
      if constexpr (kIsSpaced) {
        position.pixel += phases[axis].first * p.pixel_strides.axes[axis];
        position.has_pixel &=
            phases[axis].first + at * window.spacing.value < window.pixel_extent.value;
      }
    }
    return position;
  }

  // `index` counts up to size_k(), the channel fastest and the first axis slowest.
  __device__ Tap tap(int index) const {
    if constexpr (kAxes == 0) return {index, 0, 0, 0};
    Tap tap{p.source_channels.divmod(index), 0, 0, 0};
#pragma unroll
    for (int axis = kAxes - 1; axis >= 0; --axis) {
      const u32 at = axis == 0 ? index : phases[axis].taps.divmod(index);
      const u32 coordinate = phases[axis].origin + at * p.axes[axis].tap_step;
      tap.source += coordinate * p.source_strides.axes[axis];
      tap.coordinates += coordinate * p.bounds.units[axis];
      tap.filter +=
          (phases[axis].first_tap + at * p.axes[axis].filter_step) * p.filter_strides.axes[axis];
    }
    return tap;
  }

  __device__ bool source_contains(u32 coordinates) const {
    return !kChecksBounds || p.bounds.contain(coordinates);
  }
};
