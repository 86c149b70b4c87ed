// Shared by host and device code.
#pragma once

#include "cuda/ops/convolution/sm90/hopper_groups.h"

namespace glassdnn::cuda::convolution {

// The taps along one axis that a stride phase uses.
struct TapRun {
  int count;
  int first_offset;  // From a position's origin in the source.
  int offset_step;
  int first_tap;  // This axis's term of the filter's flat tap index.
  int tap_step;
};

// One spatial axis, as a row of positions. Position i has its origin at lower + i * source_stride
// in the source, and in phase r gives the result's element r + i * result_stride.
struct PositionAxis {
  static constexpr int kMaxPhases = 4;

  Divisor positions;
  Divisor window;
  int lower;
  int source_stride;
  int result_stride;
  int result_extent;
  Divisor phases;  // More than one only in a strided data gradient.
  TapRun runs[kMaxPhases];
};

struct HopperShape {
  PositionAxis axes[3];  // Innermost first.
  int positions;         // Over all images.
  int phases;            // Over all axes.
  int rows;              // Channels of the result; for a filter gradient, its filters.
  HopperGroups groups;
  Divisor source_blocks;  // Lines of a group's channels.
  int taps;
  bool flips;
  bool streams_result;
  int prefetched_steps;

  // Work is numbered with the row tile changing fastest, then the column tile, then the split.
  Divisor row_tiles;
  Divisor column_tiles;
  int tiles;
  int splits;  // A filter gradient's split-K count.
};

}  // namespace glassdnn::cuda::convolution
