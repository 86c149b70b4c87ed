// Adds up the parts of all of an epilogue's totals. A block adds some columns of one slice of one
// total, in a fixed order.
#include "cuda/device/launch_order.cuh"
#include "cuda/device/reduce.cuh"
#include "cuda/sum_parts_parameters.h"

using namespace glassdnn::cuda;

extern "C" __global__ void __launch_bounds__(kSumPartsThreads)
    sum_parts(const __grid_constant__ SumPartsParameters p) {
  __shared__ Sum<float> scratch[kSumPartsThreads];
  const TotalParts& own = p.totals[blockIdx.y];
  const int rows = kSumPartsThreads / own.block_columns, row = threadIdx.x / own.block_columns;
  const i64 column = i64(blockIdx.x) * own.block_columns + threadIdx.x % own.block_columns;
  const int first_part = blockIdx.z * own.slice_parts;
  const int parts = column < own.columns ? min(own.slice_parts, own.parts - first_part) : 0;
  const i64 start = first_part * own.pitch + column;
  wait_for_prior_kernels();

  // The time is all latency, so a thread has a whole batch of loads in flight.
  constexpr int kBatch = 16;
  Sum<float> sum{};
  for (int first = row; first < parts; first += kBatch * rows) {
    float terms[kBatch];
#pragma unroll
    for (int i = 0; i < kBatch; ++i) {
      const int part = first + i * rows;
      terms[i] = part < parts ? own.rows[start + part * own.pitch] : 0;
    }
#pragma unroll
    for (const float term : terms) sum.value += term;
  }
  sum = reduce_lanes(sum, own.block_columns, kSumPartsThreads, scratch);
  if (row == 0 && parts > 0) own.sums[start] = sum.value;
}
