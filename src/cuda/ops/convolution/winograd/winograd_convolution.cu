// Forward pass and data gradient of a 3x3 convolution in fp32. The rows are the result's channels,
// the columns are tiles, and K is one split's range of the source's channels. Macros, as
// Square::load takes them: SOURCE_IS_DENSE and SOURCE_PAIR.

#include "cuda/gemm/common/range.cuh"
#include "cuda/gemm/epilogue/epilogue.cuh"
#include "cuda/ops/convolution/winograd/winograd_gemm.cuh"

// The transforms subtract an infinity from itself, so a sum that comes out as NaN is recomputed
// from its definition. `at` is its place in the result.
__device__ float sum_directly(const WinogradParameters& p, Corner at, Range steps) {
  float sum = 0;
#pragma unroll 1
  for (int k = 0; k < steps.count * kTileK && !isnan(sum); ++k) {
    const int channel = steps.first * kTileK + k;
#pragma unroll 1
    for (int tap = 0; tap < 9; ++tap) {
      const int y = tap / 3, x = tap % 3;
      const Corner pixel = corner_of_patch(p, {at.outer, channel, at.y + y, at.x + x});
      sum += Square<1>::load<false>(p.source, pixel).at[0][0] *
             Square<1>::load<false>(p.filter, {at.inner, channel, y, x}).at[0][0];
    }
  }
  return sum;
}

extern "C" __global__ __launch_bounds__(kThreads, 1) void winograd_convolution(
    const OperandTile<kRows>* filter, const __grid_constant__ WinogradParameters p,
    const __grid_constant__ EpilogueParameters parameters) {
  int split = blockIdx.x;
  const int row_block = p.row_blocks.divmod(split);
  const int column_block = p.column_blocks.divmod(split);
  const Range steps = Range::part(p.steps, split, p.splits);
  const Share<!SOURCE_IS_DENSE> share;
  Corner corner = corner_of_patch(p, corner_of_tile(p, column_block * kColumns + share.line, 0));
  filter += row_block * p.steps + steps.first;
  wait_for_prior_kernels();

  Square<4> patch;
  Gemms gemms;
  gemms.run(
      steps.count,
      [&](int step) {
        corner.inner = (steps.first + step) * kTileK + share.k;
        patch = Square<4>::load<SOURCE_IS_DENSE, SOURCE_PAIR>(p.source, corner);
      },
      [&](Stage& stage) {
        stage.columns.put(share.k, share.line, patch.transformed(by_b_transposed));
      },
      [&](int step, Stage& stage) {
        const auto* vectors = reinterpret_cast<const uint4*>(filter + step);
#pragma unroll
        for (int first = 0; first < sizeof stage.rows / 16; first += kThreads) {
          copy_async(shared_address(&stage.rows) + 16 * threadIdx.x + 16 * first,
                     vectors + threadIdx.x + first, true);
        }
        commit_copies();
      });

  const Epilogue epilogue(parameters);
  const auto [images, channels, height, width] = p.pixels.extents;
  gemms.finish<!Epilogue::kRunsAlongPixels>([&](int row, int column, const Square<4>& points) {
    const Square<2> sums = points.transformed(by_a_transposed);
    const Corner tile =
        corner_of_tile(p, column_block * kColumns + column, row_block * kRows + row);
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const int y = tile.y + i / 2, x = tile.x + i % 2;
      const bool exists = (tile.outer < images) & (y < height) & (x < width);
      float sum = sums.at[i / 2][i % 2];
      if (exists && isnan(sum)) sum = sum_directly(p, {tile.outer, tile.inner, y, x}, steps);
      const int pixel = ((split * images + tile.outer) * height + y) * width + x;
      epilogue.finish<1>(exists ? pixel : -1, tile.inner, {sum});
    }
  });
}
