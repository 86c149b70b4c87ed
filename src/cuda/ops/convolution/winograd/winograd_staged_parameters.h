// Shared by host and device code.
#pragma once

#include "cuda/ops/convolution/winograd/winograd_parameters.h"

namespace glassdnn::cuda::convolution {

// A tile is 4x4 pixels of dy. It and its 6x6 patch of x are transformed into 36 points, each of
// which has a GEMM of its own: filters by channels, with the tiles as K.
//
// A piece is one point of 64 lines, which are filters or channels, for the 8 tiles of one step. It
// is stored as [line / 8][tile][line % 8]. A panel is the 36 pieces of those lines.
struct StagedWinograd {
  static constexpr int kTileSide = 4;
  static constexpr int kPoints = 36;
  static constexpr int kLines = 64;
  static constexpr int kTileK = 8;
  static constexpr int kPieceSize = kLines * kTileK;
  static constexpr int kRowPanels = 2;  // Of a block of the GEMM.
  static constexpr int kTransformThreads = 256;
  static constexpr int kGemmThreads = 128;
  static constexpr int kFinishThreads = kLines;
};

// A slice of the filter's gradient, and the chunk of the tiles that is being added to it.
struct StagedWinogradParameters {
  WinogradTensor x, dy;
  int top, left;  // Where a patch starts, relative to its tile.
  Divisor tiles_across, tiles_down;
  bool flips;

  int first_filter, first_channel;
  int filter_panels, channel_panels;
  int first_step, steps;
  int splits;

  float* operands;  // [step][panel][point][kPieceSize], with the filters' panels first.
  float* sums;      // [split][point][filter][channel ^ 1], in whole panels.
};

}  // namespace glassdnn::cuda::convolution
