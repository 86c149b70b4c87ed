// The filter gradient for groups of a few channels, in any layout, without tensor cores. Each split
// takes a share of the patches. For each unit (see DepthwiseParameters) it has one thread if
// channels are inner, and otherwise one warp. Macros: those of depthwise_patch.cuh.

#include "cuda/device/nan.cuh"
#include "cuda/ops/convolution/grouped/depthwise_patch.cuh"

constexpr int kLanes = CHANNELS_ARE_INNER ? 1 : 32;

// `partials` is [split][target channel][plane][row][column][source channel of the group].
extern "C" __global__ void __launch_bounds__(kDepthwiseThreads, kResidentBlocks)
    depthwise_filter_gradient(const __grid_constant__ DepthwiseParameters p, float* partials) {
  const ConvolutionOperands& operands = p.operands;
  const int team = (blockIdx.x * kDepthwiseThreads + threadIdx.x) / kLanes;
  const int lane = threadIdx.x % kLanes, split = team / p.units;
  if (split >= p.splits) return;
  int unit = team % p.units;
  const int channel = p.target_channels.divmod(unit);
  const int source = unit % p.source_width, plane = unit / p.source_width % p.plane_taps;
  const int first = unit / p.source_width / p.plane_taps * COLUMN_TAPS;
  const int source_channel = p.target_width.quotient(channel) * p.source_width + source;
  wait_for_prior_kernels();

  float sums[ROW_TAPS][COLUMN_TAPS];
  const auto sum_patches = [&]<bool kMasks>() {
#pragma unroll
    for (int i = 0; i < ROW_TAPS * COLUMN_TAPS; ++i) sums[i / COLUMN_TAPS][i % COLUMN_TAPS] = 0;
#pragma unroll 1
    for (int number = split * kLanes + lane; number < p.patches; number += p.splits * kLanes) {
      Patch patch{.image = number};
      patch.across = p.patches_across.divmod(patch.image);
      patch.down = p.patches_down.divmod(patch.image);
      patch.plane = p.target_planes.divmod(patch.image);
      const Rectangle<DENSE_ROWS> dy(operands.target, patch.target(operands, channel));
      float gradients[ROWS][COLUMNS];
#pragma unroll
      for (int i = 0; i < ROWS * COLUMNS; ++i) {
        gradients[i / COLUMNS][i % COLUMNS] = dy(i / COLUMNS, i % COLUMNS);
      }
      slide(patch.source(p, source_channel, plane, first),
            [&](float value, int row, int column, int row_tap, int column_tap) {
              if (kMasks && !dy.contains(row, column)) return;
              sums[row_tap][column_tap] += value * gradients[row][column];
            });
    }
  };
  // Past the edge of dy, its zeros meet real pixels of x. That is harmless unless they are
  // infinite.
  sum_patches.operator()<false>();
  if (has_nan<ROW_TAPS * COLUMN_TAPS>(sums[0])) sum_patches.operator()<true>();

  const int taps = p.plane_taps * ROW_TAPS * p.column_taps;
  float* filter =
      partials + (split * operands.target.channels + channel) * taps * p.source_width + source;
#pragma unroll
  for (int i = 0; i < ROW_TAPS * COLUMN_TAPS; ++i) {
    float sum = sums[i / COLUMN_TAPS][i % COLUMN_TAPS];
#pragma unroll
    for (int distance = kLanes / 2; distance > 0; distance /= 2) {
      sum += __shfl_xor_sync(~0U, sum, distance);
    }
    const int tap = (plane * ROW_TAPS + i / COLUMN_TAPS) * p.column_taps + first + i % COLUMN_TAPS;
    if (lane == 0) filter[(operands.flips ? taps - 1 - tap : tap) * p.source_width] = sum;
  }
}
