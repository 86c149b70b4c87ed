// Shared by host and device code. window_axis.h explains source, pixels and stride phases.
#pragma once

#include "cuda/gemm/epilogue/epilogue_parameters.h"
#include "cuda/gemm/prologue/prologue_parameters.h"
#include "cuda/ops/convolution/common/window_axis.h"

namespace glassdnn::cuda::convolution {

// In 16-byte vectors, so that 32 bits span 64 GB. Intermediate offsets may wrap around.
struct MmaStrides {
  unsigned outer;  // To the next image, or to the next filter.
  unsigned group;
  unsigned axes[3];
};

// A sum of a position's coordinates times strides, rewritten so that it needs no remainders. With
// n axes, weights[n] multiplies the position's index, and weights[axis] that index divided by the
// positions of this axis and all later ones.
struct PositionWeights {
  unsigned weights[4];
};

// Tests all of a source element's coordinates at once. Each axis that can leave the source has a
// bit field in one word, and the field's top bit, its guard, takes the sign of a comparison.
struct PackedBounds {
  unsigned units[3];  // The lowest bit of each field, or 0 for an axis that needs none.
  unsigned guards;
  unsigned extents;

  GLASSDNN_SHARED bool contain(unsigned coordinates) const {
    const unsigned from_start = coordinates + guards;
    const unsigned from_end = from_start - extents;
    return ((~from_start | from_end) & guards) == 0;
  }
};

struct MmaParameters {
  const void* source;
  const void* pixels;
  const void* filter;
  void* partial_sums;

  WindowAxis axes[3];
  PackedBounds bounds;
  // If the pixels are the result, pixel_strides give the epilogue's pixel numbers instead.
  MmaStrides source_strides, pixel_strides, filter_strides;
  PositionWeights to_source, to_coordinates, to_pixel;
  int positions;            // Of the longest phase, over the whole batch.
  int pixel_channels;       // Per group.
  Divisor source_channels;  // Per group.

  // The digits of a block's number, least significant first. The phases follow, or else the split.
  Divisor column_tiles, groups, row_tiles;
  // Added to the phase's digit, so that phases with more taps come first.
  int phase_rotations[3];

  // The filter gradient's. The first `long_splits` splits take one step more.
  int filter_columns;
  int steps_per_split;
  int long_splits;
  int taps;

  PrologueParameters prologue;
  EpilogueParameters epilogue;
};

}  // namespace glassdnn::cuda::convolution
