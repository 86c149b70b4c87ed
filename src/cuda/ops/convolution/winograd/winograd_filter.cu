// Transforms a filter for winograd_convolution.cu. Each block writes one step of one block of rows,
// exactly as it will lie in shared memory.

#include "cuda/ops/convolution/winograd/winograd_gemm.cuh"

extern "C" __global__ __launch_bounds__(kRows* kTileK) void winograd_filter(
    const __grid_constant__ WinogradTensor filter, OperandTile<kRows>* steps, Divisor step_count) {
  int row_block = blockIdx.x;
  const int step = step_count.divmod(row_block);
  // A warp reads runs of four channels, and writes runs of eight rows.
  const int row = threadIdx.x / 4 % kRows, k = threadIdx.x % 4 + threadIdx.x / (4 * kRows) * 4;
  wait_for_prior_kernels();
  const auto taps = Square<3>::load<false>(filter, {row_block * kRows + row, step * kTileK + k});
  steps[blockIdx.x].put(k, row, taps.transformed(by_g));
}
