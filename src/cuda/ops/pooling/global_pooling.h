// Shared by host and device code.
#pragma once

#include "cuda/device/divisor.h"

namespace glassdnn::cuda::pooling {

constexpr int kGlobalThreads = 256;
// The vectors that one thread of spread_average writes.
constexpr int kSpreadVectors = 4;

// x is an array [images][steps][depth] of vectors, and a group is one column along `steps`.
// Channels-first, each plane is an image of depth 1.
struct GlobalShape {
  Divisor depth;
  Divisor pixels;  // Of a plane.
  int steps;
  int groups;
  int parts;  // The threads that share a group: a power of two.
};

}  // namespace glassdnn::cuda::pooling
