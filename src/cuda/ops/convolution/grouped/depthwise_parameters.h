// Shared by host and device code.
#pragma once

#include "cuda/device/divisor.h"
#include "cuda/ops/convolution/common/operands.h"

namespace glassdnn::cuda::convolution {

constexpr int kDepthwiseThreads = 128;

struct DepthwiseParameters {
  ConvolutionOperands operands;
  int source_width;  // A group's channels on each side.
  Divisor target_width;
  int plane_taps, plane_step, plane_dilation;
  int column_taps;  // Of the filter; a kernel may take them one at a time.
  Divisor patches_across, patches_down, target_planes, target_channels;
  // For the filter gradient. A unit is the taps that one thread sums, and each split writes one
  // partial sum of the whole filter.
  int patches, units, splits;
};

}  // namespace glassdnn::cuda::convolution
