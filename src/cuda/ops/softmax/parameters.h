// Shared by host and device code.
#pragma once

#include "cuda/device/strided_index.h"
#include "cuda/device/team_shape.h"

namespace glassdnn::cuda::softmax {

struct SoftmaxOperands {
  const void* inputs[2];  // x; or y and dy.
  void* result;
  Blend blend;
};

constexpr int kShortRowThreads = 128;

struct ShortRows {
  long long rows;
  int length;
  int tile_rows;  // Whole vectors, and the same number of rows for every team.
};

constexpr int kMostSoftmaxThreads = 512;

// A dense tensor as [outer][length][inner], normalized along the middle axis. A line is a row if
// `inner` is 1, and otherwise a vector of neighbouring columns. It is cut into pieces, each held by
// a team in a block of its own.
struct SoftmaxLines {
  long long lines;
  long long length;
  long long inner;
  TeamShape team;
  int pieces;
  int piece_vectors;
  int alignment;  // A row's vectors start at a multiple of this many elements.
};

// A line that does not fit on the chip is measured by one launch and finished by another.
enum class SoftmaxStage : int { kWhole, kMeasure, kFinish };

}  // namespace glassdnn::cuda::softmax
