// Adds the rows of partial sums to the parameters' gradients, in a fixed order. Macro: REAL.
#include "cuda/device/launch_order.cuh"
#include "cuda/device/reduce.cuh"
#include "cuda/ops/causal/parameters.h"

using namespace glassdnn::cuda::causal;

__device__ inline REAL& gradient_at(const GradientSums& sums, i64 column) {
  if (column < sums.dbias_start) return static_cast<REAL*>(sums.dw)[column];
  if (column < sums.dprojection_start) {
    return static_cast<REAL*>(sums.dbias)[column - sums.dbias_start];
  }
  return static_cast<REAL*>(sums.dprojection)[column - sums.dprojection_start];
}

extern "C" __global__ void __launch_bounds__(kSumThreads)
    sum_gradients(const __grid_constant__ Operands p, const __grid_constant__ GradientSums sums) {
  __shared__ Sum<REAL> scratch[kSumThreads];
  const REAL* partials = static_cast<const REAL*>(p.partials);
  const int rows = kSumThreads / sums.columns, row = threadIdx.x / sums.columns;
  wait_for_prior_kernels();
  for (i64 first = i64(blockIdx.x) * sums.columns; first < p.partial_length;
       first += i64(gridDim.x) * sums.columns) {
    const i64 column = first + threadIdx.x % sums.columns;
    const bool exists = column < p.partial_length;
    // The gradient's old value is the first term, so that its load overlaps the others.
    Sum<REAL> sum{exists && row == 0 ? gradient_at(sums, column) : 0};
#pragma unroll 8
    for (int part = row; exists && part < sums.parts; part += rows) {
      sum.value += partials[part * p.partial_length + column];
    }
    sum = reduce_lanes(sum, sums.columns, kSumThreads, scratch);
    if (exists && row == 0) gradient_at(sums, column) = sum.value;
    __syncthreads();
  }
}
