// Shared by host and device code.
#pragma once

#include "cuda/device/divisor.h"
#include "cuda/ops/convolution/common/operands.h"

namespace glassdnn::cuda::convolution {

// A chunk is 8 channels of one pixel: 16 bytes, and one row of an 8x8 matrix.
constexpr int kChunkChannels = 8;
// The width of a tile: one side of an MMA.
constexpr int kGroupedColumns = 16;

// How a tile leaves its accumulators. Through shared memory it leaves in whole sectors: rounded, if
// the epilogue needs only the channel, or else as fp32 sums.
enum GroupedExit { kFromRegisters, kAsResults, kAsSums };

struct GroupedParameters : ConvolutionOperands {
  int plane_taps, plane_step, plane_dilation;
  int tiles;
  Divisor tiles_across, tiles_down, target_planes;
};

}  // namespace glassdnn::cuda::convolution
