// An explicit im2col: writes each window of a tensor as one dense pixel, zero-padded to whole
// 16-byte vectors. A thread writes the same vector of many pixels, so it decodes its taps only
// once. Macros: BITS, an unsigned type of an element's size; AXES; CHANNELS_ARE_INNER, within a
// window.

#include "cuda/device/launch_order.cuh"
#include "cuda/device/types.cuh"
#include "cuda/gemm/relayout/packing_parameters.h"

using namespace glassdnn::cuda;

constexpr int kLanes = 16 / sizeof(BITS);

// A place in the source, or a distance. Unsigned, so that one comparison tests both ends of an
// axis.
struct Place {
  u32 coordinates[AXES];
  u32 offset;
};

// From a window's origin to one of its elements. Those past its end lie outside the source.
__device__ Place place_in_window(const UnfoldParameters& p, int element) {
  const bool exists = element < p.channels.value * p.taps.value;
  const int inner = (CHANNELS_ARE_INNER ? p.channels : p.taps).divmod(element);
  int tap = CHANNELS_ARE_INNER ? element : inner;
  Place place{.offset = (CHANNELS_ARE_INNER ? inner : element) * p.channel_stride};
#pragma unroll
  for (int axis = 0; axis < AXES; ++axis) {
    place.coordinates[axis] = p.axes[axis].window.divmod(tap) * p.axes[axis].tap_step;
    place.offset += place.coordinates[axis] * p.axes[axis].stride;
  }
  if (!exists) place.coordinates[0] = 1U << 31;
  return place;
}

__device__ Place origin_of(const UnfoldParameters& p, int pixel) {
  Place origin{};
#pragma unroll
  for (int axis = 0; axis < AXES; ++axis) {
    const UnfoldParameters::Axis& along = p.axes[axis];
    origin.coordinates[axis] = along.first + along.positions.divmod(pixel) * along.step;
    origin.offset += origin.coordinates[axis] * along.stride;
  }
  origin.offset += pixel * p.image_stride;
  return origin;
}

extern "C" __global__ __launch_bounds__(kPackingThreads,
                                        2) void unfold(const BITS* source,
                                                       Vector<BITS, kLanes>* result,
                                                       const __grid_constant__ UnfoldParameters p) {
  int first_pixel = blockIdx.x * kPackingThreads + threadIdx.x;
  const int vector = p.vectors.divmod(first_pixel);
  Place places[kLanes];
#pragma unroll
  for (int lane = 0; lane < kLanes; ++lane) {
    places[lane] = place_in_window(p, vector * kLanes + lane);
  }
  wait_for_prior_kernels();
  if (first_pixel >= p.sweep) return;

#pragma unroll 2
  for (int pixel = first_pixel; pixel < p.pixels; pixel += p.sweep) {
    const Place origin = origin_of(p, pixel);
    Vector<BITS, kLanes> values;
#pragma unroll
    for (int lane = 0; lane < kLanes; ++lane) {
      bool is_inside = true;
#pragma unroll
      for (int axis = 0; axis < AXES; ++axis) {
        is_inside &=
            origin.coordinates[axis] + places[lane].coordinates[axis] < p.axes[axis].extent;
      }
      values.at[lane] = is_inside ? source[origin.offset + places[lane].offset] : 0;
    }
    result[i64(pixel) * p.vectors.value + vector] = values;
  }
}
