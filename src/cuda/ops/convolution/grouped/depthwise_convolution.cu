// The forward pass and the data gradient for groups of a few channels, in any layout, without
// tensor cores. Macros: those of depthwise_patch.cuh.

#include "cuda/ops/convolution/grouped/depthwise_patch.cuh"

extern "C" __global__ void __launch_bounds__(kDepthwiseThreads, kResidentBlocks)
    depthwise_convolution(const __grid_constant__ DepthwiseParameters p,
                          const __grid_constant__ EpilogueParameters ending) {
  const ConvolutionOperands& operands = p.operands;
  int number = blockIdx.x * kDepthwiseThreads + threadIdx.x, channel;
  Patch patch;
  if constexpr (CHANNELS_ARE_INNER) channel = p.target_channels.divmod(number);
  patch.across = p.patches_across.divmod(number);
  patch.down = p.patches_down.divmod(number);
  patch.plane = p.target_planes.divmod(number);
  if constexpr (!CHANNELS_ARE_INNER) channel = p.target_channels.divmod(number);
  patch.image = number;
  if (patch.image >= operands.target.images) return;
  int group = channel;
  const int in_group = p.target_width.divmod(group);
  wait_for_prior_kernels();

  float sums[ROWS][COLUMNS] = {};
#pragma unroll 1
  for (int source = 0; source < p.source_width; ++source) {
#pragma unroll 1
    for (int plane = 0; plane < p.plane_taps; ++plane) {
#pragma unroll 1
      for (int first = 0; first < p.column_taps; first += COLUMN_TAPS) {
        float weights[ROW_TAPS][COLUMN_TAPS];
#pragma unroll
        for (int i = 0; i < ROW_TAPS * COLUMN_TAPS; ++i) {
          const int row = i / COLUMN_TAPS, column = i % COLUMN_TAPS;
          weights[row][column] =
              weight_at(operands.filter, group, in_group, source, plane, row, first + column);
        }
        slide(patch.source(p, group * p.source_width + source, plane, first),
              [&](float value, int row, int column, int row_tap, int column_tap) {
                sums[row][column] += value * weights[row_tap][column_tap];
              });
      }
    }
  }

  const Epilogue epilogue(ending);
  const Corner corner = patch.target(operands, channel);
#pragma unroll
  for (int i = 0; i < ROWS * COLUMNS; ++i) {
    Corner at = corner;
    at.top += i / COLUMNS;
    at.left += i % COLUMNS;
    if (!contains(operands.target, at)) continue;
    epilogue.finish_element(number_of(operands.target, at), at.offset_in(operands.target),
                            sums[i / COLUMNS][i % COLUMNS]);
  }
}
