// Follows a filter gradient that has no epilogue. A block takes a few elements of w, and recomputes
// those that are NaN. Macros: ELEMENT and RESULT.
#include "cuda/device/launch_order.cuh"
#include "cuda/device/reduce.cuh"
#include "cuda/ops/convolution/common/pixel_sum.cuh"

using namespace glassdnn::cuda;
using namespace glassdnn::cuda::convolution;

// Splits three spatial coordinates off `number`, and leaves the quotient.
__device__ void take_place(i64& number, const int* extents, Point& point) {
#pragma unroll
  for (int axis = 2; axis >= 0; --axis) {
    point.at[axis] = number % extents[axis];
    number /= extents[axis];
  }
}

__device__ Point tap_of(const PixelSum& p, i64 number) {
  Point tap;
  take_place(number, p.taps, tap);
  tap.channel = number % p.group_channels;
  tap.image = number / p.group_channels;
  return tap;
}

__device__ float sum_of(const PixelSum& p, const Point& tap) {
  __shared__ Sum<float> scratch[kResumThreads / kWarpLanes];
  const int* extents = p.dy_extents;
  const i64 pixels = i64(extents[0]) * extents[2] * extents[3] * extents[4];
  float sum = 0;
  for (i64 number = threadIdx.x; number < pixels && !isnan(sum); number += kResumThreads) {
    Point pixel;
    i64 image = number;
    take_place(image, extents + 2, pixel);
    pixel.image = image;
    sum += term_of(p, tap, pixel);
  }
  return reduce_lanes(Sum<float>{sum}, 1, kResumThreads, scratch).value;
}

extern "C" __global__ void __launch_bounds__(kResumThreads)
    resum_filter(const __grid_constant__ PixelSum p, const __grid_constant__ ResummedFilter w) {
  __shared__ bool is_nan[kResumElements];
  const auto element = [&](const Point& tap) -> RESULT& {
    i64 offset = tap.image * w.strides[0] + tap.channel * w.strides[1];
#pragma unroll
    for (int axis = 0; axis < 3; ++axis) offset += tap.at[axis] * w.strides[2 + axis];
    return static_cast<RESULT*>(w.data)[offset];
  };
  const i64 first = i64(blockIdx.x) * kResumElements;
  const bool checks = threadIdx.x < kResumElements && first + threadIdx.x < w.elements;
  const RESULT* own = checks ? &element(tap_of(p, first + threadIdx.x)) : nullptr;
  wait_for_prior_kernels();

  const bool finds_nan = checks && isnan(widen(*own));
  if (threadIdx.x < kResumElements) is_nan[threadIdx.x] = finds_nan;
  if (!__syncthreads_or(finds_nan)) return;
  for (int i = 0; i < kResumElements; ++i) {
    if (!is_nan[i]) continue;
    const Point tap = tap_of(p, first + i);
    const float sum = sum_of(p, tap);
    if (threadIdx.x == 0) element(tap) = narrow<RESULT>(w.alpha * sum);
    __syncthreads();
  }
}
