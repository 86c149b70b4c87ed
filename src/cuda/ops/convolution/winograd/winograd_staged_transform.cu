// Transforms a chunk of tiles for winograd_staged_gemm.cu, at 0, 1, -1, 2, -1/2 and infinity.
// The grid is steps by halves of panels.
// Macros, as Square::load takes them: X_IS_DENSE, X_PAIR, DY_IS_DENSE and DY_PAIR.

#include "cuda/device/launch_order.cuh"
#include "cuda/ops/convolution/winograd/winograd_square.cuh"
#include "cuda/ops/convolution/winograd/winograd_staged_parameters.h"

using Staged = StagedWinograd;

// Each row has the coefficients of the polynomial whose roots are the other finite points.
__device__ inline Line<6> by_b_transposed(Line<6> line) {
  const auto [a, b, c, d, e, f] = line.at;
  const float odd = d - b, even = e - c;
  return {(a - c) + even - 1.5F * odd,  //
          (e - b) - 2.5F * c - 0.5F * d,
          (e + b) + 0.5F * c - 2.5F * d,
          even + 0.5F * odd,
          even - 2 * odd,
          (f - d) - odd - 1.5F * even};
}

// The values of the polynomial that has these coefficients.
__device__ inline Line<6> by_a(Line<4> line) {
  const auto [a, b, c, d] = line.at;
  return {a,  //
          (a + c) + (b + d),
          (a + c) - (b + d),
          a + 2 * b + 4 * c + 8 * d,
          a - 0.5F * b + 0.25F * c - 0.125F * d,
          d};
}

extern "C" __global__ __launch_bounds__(Staged::kTransformThreads) void winograd_staged_transform(
    const __grid_constant__ StagedWinogradParameters p) {
  const int step = blockIdx.x, panel = blockIdx.y / 2;
  // A warp takes 4 tiles of 8 lines, which is whole sectors in either layout.
  const int cell = blockIdx.y % 2 * Staged::kTransformThreads + threadIdx.x;
  const int line = panel * Staged::kLines + cell / 64 * 8 + cell % 8;
  int image = (p.first_step + step) * Staged::kTileK + cell / 8 % 8;
  const int x = Staged::kTileSide * p.tiles_across.divmod(image);
  const int y = Staged::kTileSide * p.tiles_down.divmod(image);
  wait_for_prior_kernels();

  Square<6> points;
  if (panel < p.filter_panels) {
    const Corner tile{image, p.first_filter + line, y, x};
    points = Square<4>::load<DY_IS_DENSE, DY_PAIR>(p.dy, tile).transformed(by_a);
  } else {
    const int channel = p.first_channel + line - p.filter_panels * Staged::kLines;
    const Corner patch{image, channel, y + p.top, x + p.left};
    points = Square<6>::load<X_IS_DENSE, X_PAIR>(p.x, patch).transformed(by_b_transposed);
  }
  const int first_piece = (step * (p.filter_panels + p.channel_panels) + panel) * Staged::kPoints;
  float* const pieces = p.operands + first_piece * Staged::kPieceSize + cell;
#pragma unroll
  for (int i = 0; i < Staged::kPoints; ++i)
    pieces[i * Staged::kPieceSize] = points.at[i / 6][i % 6];
}
