// Shared by host and device code.
#pragma once

#include "cuda/ops/convolution/sm90/hopper_groups.h"

namespace glassdnn::cuda::convolution {

// The halo kernels cut each image into patches, 8 pixels wide. A patch's halo is the part of the
// source that its 3x3 windows cover.
constexpr int kPatchWidth = 8;
constexpr int kHaloWindow = 3;
constexpr int kHaloTaps = kHaloWindow * kHaloWindow;
constexpr int kHaloWidth = kPatchWidth + kHaloWindow - 1;

struct HaloShape {
  int width, height;  // Of the images that are cut into patches.
  int left, top;      // Where a halo starts, relative to its patch.
  Divisor patches_across;
  Divisor patches_down;
  int patches;  // Over all images.

  int rows;  // Channels of the result; for a filter gradient, its filters.
  Divisor row_blocks;
  HopperGroups groups;
  Divisor source_blocks;
  bool reverses_taps;
  bool streams_result;
  int parts;  // Of a filter gradient's K: the splits times the blocks of a cluster.
};

}  // namespace glassdnn::cuda::convolution
