// Copies a dense channels-first tensor into a larger one, with zeros between its pixels. Whole
// sectors are written at once: a store of every other element would be several times slower.
// Macros: BITS, an unsigned type of an element's size; LANES, which divides a row; AXES.

#include "cuda/device/launch_order.cuh"
#include "cuda/device/types.cuh"
#include "cuda/gemm/relayout/packing_parameters.h"

using namespace glassdnn::cuda;
using Run = Vector<BITS, LANES>;

__device__ Run run_at(const BITS* source, const SpreadParameters& p, int run) {
  const int first = p.axes[0].runs.divmod(run) * LANES;
  bool has_pixels = true;
  u32 offset = 0, stride = p.axes[0].source_extent;
#pragma unroll
  for (int axis = 1; axis < AXES; ++axis) {
    int at = p.axes[axis].runs.divmod(run);
    has_pixels &= p.axes[axis].spacing.divmod(at) == 0;
    offset += at * stride;
    stride *= p.axes[axis].source_extent;
  }
  offset += run * stride;
  Run values;
#pragma unroll
  for (int lane = 0; lane < LANES; ++lane) {
    int at = first + lane;
    const bool is_pixel = has_pixels & (p.axes[0].spacing.divmod(at) == 0);
    values.at[lane] = is_pixel ? source[offset + at] : 0;
  }
  return values;
}

extern "C" __global__ __launch_bounds__(kPackingThreads) void spread(
    const BITS* source, Run* result, const __grid_constant__ SpreadParameters p) {
  constexpr int kRuns = SpreadParameters::kThreadRuns;
  const int first = blockIdx.x * (kRuns * kPackingThreads) + threadIdx.x;
  wait_for_prior_kernels();
  Run runs[kRuns];
#pragma unroll
  for (int i = 0; i < kRuns; ++i) {
    runs[i] = run_at(source, p, min(first + i * kPackingThreads, p.runs - 1));
  }
#pragma unroll
  for (int i = 0; i < kRuns; ++i) {
    if (first + i * kPackingThreads < p.runs) result[first + i * kPackingThreads] = runs[i];
  }
}
