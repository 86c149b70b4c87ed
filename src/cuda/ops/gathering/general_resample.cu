// Resampling, as problem/resample.h defines it. Macros: BACKWARD, MODE, PADDING, PROPAGATES_NAN,
// HAS_INDICES, and the types REAL, X, DY, INDEX and RESULT.
//
// Backward, each element of dx visits the windows that may hold it, so that nothing is atomic.
#include "cuda/device/launch_order.cuh"
#include "cuda/device/types.cuh"
#include "cuda/ops/gathering/parameters.h"

using namespace glassdnn::cuda;
using namespace glassdnn::cuda::gathering;
using Parameters = ResampleParameters;
using Real = REAL;

// In the order of ResampleWindow's enumerations.
enum { kNearest, kBilinear, kAverageWithPadding, kMaximum, kAverageWithoutPadding };
enum { kZero, kNegativeInfinity, kEdge };

constexpr bool kAverages = MODE == kAverageWithPadding || MODE == kAverageWithoutPadding;
constexpr bool kSkipsOutside =
    MODE == kAverageWithoutPadding || (MODE == kMaximum && PADDING == kNegativeInfinity);

struct Point {
  int at[kResampleAxes];
};

// One of the positions that an element of y is made from.
struct Tap {
  int number;  // In the window, counted row-major.
  Point point;
  bool is_inside;
  Real weight;
};

__device__ Real minus_infinity() { return -__int_as_float(0x7F800000); }

__device__ i64 floor_div(i64 value, i64 divisor) { return value / divisor - (value % divisor < 0); }

// Calls visit(point) from `first` to `last`, with the last axis fastest.
template <class Visit>
__device__ void for_each_point(Point first, Point last, Visit visit) {
  for (int i = first.at[0]; i <= last.at[0]; ++i) {
    for (int j = first.at[1]; j <= last.at[1]; ++j) {
      for (int k = first.at[2]; k <= last.at[2]; ++k) visit(Point{i, j, k});
    }
  }
}

__device__ i64 offset_of(const Parameters& p, i64 ResampleAxis::*stride, Point point) {
  i64 offset = 0;
#pragma unroll
  for (int a = 0; a < kResampleAxes; ++a) offset += point.at[a] * p.axes[a].*stride;
  return offset;
}

// Leaves out the taps that count for nothing. Returns what a weighted sum is divided by.
template <class Visit>
__device__ Real for_each_tap(const Parameters& p, Point output, Visit visit) {
  i64 first[kResampleAxes];
  Real share[kResampleAxes];
  Point last;
#pragma unroll
  for (int a = 0; a < kResampleAxes; ++a) {
    const ResampleAxis& axis = p.axes[a];
    const i64 start = output.at[a] * axis.step + axis.origin;
    first[a] = floor_div(start, axis.unit);
    share[a] = Real(start - first[a] * axis.unit) / axis.unit;
    last.at[a] = axis.taps - 1;
  }
  int number = 0, count = 0;
  for_each_point({}, last, [&](Point step) {
    Tap tap{number++, {}, true, 1};
#pragma unroll
    for (int a = 0; a < kResampleAxes; ++a) {
      const i64 at = first[a] + step.at[a];
      tap.point.at[a] = min(max(at, i64(0)), i64(p.axes[a].source_extent - 1));
      tap.is_inside &= tap.point.at[a] == at;
      if (MODE == kBilinear) tap.weight *= step.at[a] == 0 ? 1 - share[a] : share[a];
    }
    if (tap.weight == 0 || (kSkipsOutside && !tap.is_inside)) return;
    tap.is_inside |= PADDING == kEdge;
    ++count;
    visit(tap);
  });
  return kAverages ? max(count, 1) : 1;
}

// From here on, pointers are to the element's plane.
__device__ Real value_of(const Parameters& p, const X* x, const Tap& tap) {
  if (tap.is_inside) return widen(x[offset_of(p, &ResampleAxis::x_stride, tap.point)]);
  return PADDING == kZero ? 0 : minus_infinity();
}

struct Maximum {
  int number;
  Real value;
};

__device__ Maximum maximum_of(const Parameters& p, const X* x, Point output) {
  Maximum found{-1, minus_infinity()};
  for_each_tap(p, output, [&](const Tap& tap) {
    const Real value = value_of(p, x, tap);
    const bool wins = value != value ? PROPAGATES_NAN && found.value == found.value
                                     : found.number < 0 || value > found.value;
    if (wins) found = {tap.number, value};
  });
  return {max(found.number, 0), found.value};
}

__device__ Real forward(const Parameters& p, const X* x, INDEX* indices, Point output) {
  if (MODE == kMaximum) {
    const Maximum found = maximum_of(p, x, output);
    if (HAS_INDICES) indices[offset_of(p, &ResampleAxis::index_stride, output)] = found.number;
    return found.value;
  }
  Real sum = 0;
  const Real divisor =
      for_each_tap(p, output, [&](const Tap& tap) { sum += tap.weight * value_of(p, x, tap); });
  return sum / divisor;
}

__device__ Real backward(const Parameters& p, const X* x, const DY* dy, const INDEX* indices,
                         Point input) {
  // A window holds position i if it starts from i - taps + 1 to just below i + 1. With edge
  // padding, the windows beyond an end hold that end too.
  Point first, last;
#pragma unroll
  for (int a = 0; a < kResampleAxes; ++a) {
    const ResampleAxis& axis = p.axes[a];
    const i64 i = input.at[a], final = axis.target_extent - 1;
    const i64 low = -floor_div(axis.origin - (i - axis.taps + 1) * axis.unit, axis.step);
    const i64 high = floor_div((i + 1) * axis.unit - 1 - axis.origin, axis.step);
    first.at[a] = PADDING == kEdge && i == 0 ? 0 : min(max(low, i64(0)), final + 1);
    last.at[a] = PADDING == kEdge && i == axis.source_extent - 1 ? final : min(high, final);
  }
  Real sum = 0;
  for_each_point(first, last, [&](Point output) {
    i64 chosen = 0;
    if (MODE == kMaximum) {
      chosen = HAS_INDICES ? i64(indices[offset_of(p, &ResampleAxis::index_stride, output)])
                           : maximum_of(p, x, output).number;
    }
    Real weight = 0;
    const Real divisor = for_each_tap(p, output, [&](const Tap& tap) {
      bool counts = tap.is_inside && (MODE != kMaximum || tap.number == chosen);
#pragma unroll
      for (int a = 0; a < kResampleAxes; ++a) counts &= tap.point.at[a] == input.at[a];
      if (counts) weight += tap.weight;
    });
    if (weight == 0) return;
    sum += weight * widen(dy[offset_of(p, &ResampleAxis::dy_stride, output)]) / divisor;
  });
  return sum;
}

extern "C" __global__ void __launch_bounds__(kWalkThreads)
    resample(const __grid_constant__ Parameters p, const X* x, const DY* dy, INDEX* indices,
             RESULT* result) {
  wait_for_prior_kernels();
  const i64 threads = i64(gridDim.x) * kWalkThreads;
  for (i64 index = i64(blockIdx.x) * kWalkThreads + threadIdx.x; index < p.walk.count;
       index += threads) {
    const auto at = p.walk.at(index);
    Point point;
#pragma unroll
    for (int a = 0; a < kResampleAxes; ++a) point.at[a] = at.of[Parameters::kFirstCoordinate + a];
    const X* x_plane = x + at.of[Parameters::kX];
    INDEX* index_plane = indices + at.of[Parameters::kIndices];
    const Real value = BACKWARD
                           ? backward(p, x_plane, dy + at.of[Parameters::kDy], index_plane, point)
                           : forward(p, x_plane, index_plane, point);
    result[at.of[Parameters::kResult]] = narrow<RESULT>(value);
  }
}
