// Shared by host and device code.
#pragma once

#include "cuda/device/divisor.h"

namespace glassdnn::cuda::convolution {

// A tile is 2x2 pixels. Its 4x4 patch of the source is transformed into 16 points, each of which
// has a GEMM of its own. A block computes kRows x kColumns of all sixteen.
struct Winograd {
  static constexpr int kThreads = 256;
  static constexpr int kPoints = 16;
  static constexpr int kRows = 64;
  static constexpr int kColumns = 32;
  static constexpr int kTileK = 8;  // Of a step.
  static constexpr int kSharedBytes = 2 * kPoints * kTileK * (kRows + kColumns) * 4;
};

// A tensor of four axes. Strides are in elements, and may be negative.
struct WinogradTensor {
  const float* data;
  int extents[4];
  int strides[4];
};

struct WinogradParameters {
  WinogradTensor source;  // It has the patches.
  WinogradTensor pixels;  // It has the tiles. Only a filter gradient reads it.
  WinogradTensor filter;  // As the forward kernel applies it: result channels first, and unflipped.
  int top, left;          // Where a patch starts, relative to its tile.
  Divisor tiles_across, tiles_down;
  Divisor row_blocks, column_blocks;
  int steps;
  int splits;
  bool flips;  // Of a filter gradient.
};

}  // namespace glassdnn::cuda::convolution
