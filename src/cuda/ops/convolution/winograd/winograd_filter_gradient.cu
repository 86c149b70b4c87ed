// Filter gradient of a 3x3 convolution in fp32. The rows are filters, the columns are channels, and
// K is one split's range of the tiles. Macros, as Square::load takes them: SOURCE_IS_DENSE,
// SOURCE_PAIR, PIXELS_ARE_DENSE and PIXELS_PAIR.

#include "cuda/gemm/common/range.cuh"
#include "cuda/gemm/epilogue/epilogue.cuh"
#include "cuda/ops/convolution/winograd/winograd_gemm.cuh"

extern "C" __global__ __launch_bounds__(kThreads, 1) void winograd_filter_gradient(
    const __grid_constant__ WinogradParameters p,
    const __grid_constant__ EpilogueParameters parameters) {
  int split = blockIdx.x;
  const int first_filter = p.row_blocks.divmod(split) * kRows;
  const int first_channel = p.column_blocks.divmod(split) * kColumns;
  const Range steps = Range::part(p.steps, split, p.splits);
  const Share<SOURCE_IS_DENSE> share;
  wait_for_prior_kernels();

  Square<4> patch;
  Square<2> gradients[2];
  Gemms gemms;
  gemms.run(
      steps.count,
      [&](int step) {
        Corner tile =
            corner_of_tile(p, (steps.first + step) * kTileK + share.k, first_channel + share.line);
        patch = Square<4>::load<SOURCE_IS_DENSE, SOURCE_PAIR>(p.source, corner_of_patch(p, tile));
#pragma unroll
        for (int half = 0; half < 2; ++half) {
          tile.inner = first_filter + 2 * share.line + half;
          gradients[half] = Square<2>::load<PIXELS_ARE_DENSE, PIXELS_PAIR>(p.pixels, tile);
        }
      },
      [&](Stage& stage) {
        stage.columns.put(share.k, share.line, patch.transformed(by_b_transposed));
        stage.rows.put(share.k, 2 * share.line, gradients[0].transformed(by_a),
                       gradients[1].transformed(by_a));
      },
      [](int, Stage&) {});

  const Epilogue epilogue(parameters);
  const int filters = p.pixels.extents[1];
  gemms.finish<false>([&](int row, int column, const Square<4>& points) {
    const Square<3> sums = points.transformed(by_g_transposed);
    const Square<3> magnitudes = points.transformed(by_magnitudes_of_g_transposed);
    const int filter = first_filter + row;
#pragma unroll
    for (int tap = 0; tap < 9; ++tap) {
      const int pixel = (split * filters + filter) * 9 + (p.flips ? 8 - tap : tap);
      const int y = tap / 3, x = tap % 3;
      epilogue.finish<1>(filter < filters ? pixel : -1, first_channel + column,
                         {flush_rounding_error(sums.at[y][x], magnitudes.at[y][x])});
    }
  });
}
