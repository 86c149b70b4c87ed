// The GEMM of hopper_gemm.cuh, with both operands loaded as plain matrices.

#include "cuda/gemm/sm90/hopper_gemm.cuh"

extern "C" __global__ __launch_bounds__(kConfig.block().threads(), 1) void hopper_matmul(
    const __grid_constant__ TensorMap left, const __grid_constant__ TensorMap right,
    const __grid_constant__ HopperMatmulParameters p,
    const __grid_constant__ EpilogueParameters epilogue,
    const __grid_constant__ SkeletonParameters skeleton) {
  run_gemm(left, right, p, epilogue, skeleton, [&](const Tile& tile) {
    return MatrixLoader<kNOperand, kConfig.left, kConfig.rows, 1>(left, p, tile.batch, tile.row);
  });
}
