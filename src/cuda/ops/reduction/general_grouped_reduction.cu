// GroupedReduction. Macros: those of operation.cuh, RESULT_ELEMENT, and the VECTOR of columns that
// a thread loads at once.
#include "cuda/device/element_vector.cuh"
#include "cuda/device/launch_order.cuh"
#include "cuda/ops/reduction/operation.cuh"
#include "cuda/ops/reduction/parameters.h"

using namespace glassdnn::cuda;
using namespace glassdnn::cuda::reduction;

__device__ int first_row(const GroupedRows& p, const int* offsets, int group) {
  return group < p.offsets ? min(max(offsets[group * p.offset_stride], 0), p.rows) : p.rows;
}

extern "C" __global__ void __launch_bounds__(kGroupThreads)
    reduce_groups(const __grid_constant__ GroupedRows p, ELEMENT* x, RESULT_ELEMENT* y,
                  const int* offsets) {
  constexpr int kLoadsInFlight = 4;
  __shared__ Partial scratch[kGroupThreads];
  wait_for_prior_kernels();
  const int group = blockIdx.x / p.tiles;
  const i64 vector = i64(blockIdx.x % p.tiles) * p.lanes + threadIdx.x % p.lanes;
  const int begin = first_row(p, offsets, group), end = first_row(p, offsets, group + 1);
  const int step = kGroupThreads / p.lanes;

  Partial partials[VECTOR];
#pragma unroll
  for (Partial& partial : partials) partial = Partial::empty();
  const i64 first = i64(begin) + threadIdx.x / p.lanes;
  for (i64 row = first; row < end && vector < p.vectors; row += kLoadsInFlight * step) {
    ElementVector<ELEMENT, VECTOR> terms[kLoadsInFlight];
#pragma unroll
    for (int i = 0; i < kLoadsInFlight; ++i) {
      const i64 own = row + i * step;
      terms[i].load_if(own < end, x, own * p.x_row_stride + vector * VECTOR * p.x_column_stride);
    }
#pragma unroll
    for (int i = 0; i < kLoadsInFlight; ++i) {
      if (row + i * step >= end) break;
#pragma unroll
      for (int lane = 0; lane < VECTOR; ++lane)
        partials[lane].merge(Partial::of(terms[i][lane], 0));
    }
  }

#pragma unroll
  for (int lane = 0; lane < VECTOR; ++lane) {
    const Partial total = reduce_lanes(partials[lane], p.lanes, kGroupThreads, scratch);
    if (threadIdx.x < p.lanes && vector < p.vectors) {
      y[group * p.y_row_stride + (vector * VECTOR + lane) * p.y_column_stride] =
          narrow<RESULT_ELEMENT>(end > begin ? total.result(end - begin) : Real(p.of_nothing));
    }
    __syncthreads();
  }
}
