// Shared by host and device code.
#pragma once

#include "cuda/gemm/sm90/hopper_config.h"
#include "cuda/ops/convolution/sm90/hopper_groups.h"

namespace glassdnn::cuda::convolution {

// The halo kernels cut each image into patches, 8 pixels wide. A patch's halo is the part of the
// source that its 3x3 windows cover.
constexpr int kPatchWidth = 8;
constexpr int kHaloWindow = 3;
constexpr int kHaloTaps = kHaloWindow * kHaloWindow;
constexpr int kHaloWidth = kPatchWidth + kHaloWindow - 1;

// What a halo kernel is compiled for.
struct HaloConfig {
  Schedule schedule;  // kSingleTile in a filter gradient.
  int patch_height;
  LineOrder filter;
  int cluster;  // Blocks that reduce a filter gradient's partial sums in shared memory.
  int stages;

  GLASSDNN_SHARED constexpr int patch_pixels() const { return patch_height * kPatchWidth; }
  GLASSDNN_SHARED constexpr int halo_height() const { return patch_height + kHaloWindow - 1; }
  GLASSDNN_SHARED constexpr int halo_bytes() const {
    return halo_height() * kHaloWidth * kLineBytes;
  }
  GLASSDNN_SHARED constexpr int aligned_halo_bytes() const {
    return (halo_bytes() + kSwizzleBytes - 1) / kSwizzleBytes * kSwizzleBytes;
  }

  // A stage holds a halo, and in a filter gradient then its patch of dy. The other passes have a
  // second pipeline, with a stage for each of the filter's taps.
  GLASSDNN_SHARED constexpr BlockLayout block() const {
    const bool has_gradient = schedule == kSingleTile;
    return {.schedule = schedule,
            .consumers = has_gradient ? kHaloWindow : 2,
            .cluster = cluster,
            .stages = stages,
            .stage_bytes = aligned_halo_bytes() + (has_gradient ? patch_pixels() * kLineBytes : 0),
            .second_bytes = has_gradient ? 0 : kHaloTaps * kSquareBytes,
            .staging_bytes = has_gradient ? 0 : BlockLayout::kStagingBytes};
  }
};

struct HaloShape {
  int width, height;  // Of the images that are cut into patches.
  unsigned source_width, source_height;
  int left, top;  // Where a halo starts, relative to its patch.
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
