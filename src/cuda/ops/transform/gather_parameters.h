// Shared by host and device code.
#pragma once

#include "cuda/device/quick_index.h"

namespace glassdnn::cuda::transform {

constexpr int kGatherThreads = 256;

// A point's offsets in y and x, and its coordinates along those axes of x that it may lie outside
// of, are all affine in its index. One walk therefore finds them all.
struct GatherParameters {
  enum { kY, kX, kFirstCoordinate, kPlaces = kFirstCoordinate + kMaxIndexRank };

  void* x;
  void* y;
  Blend blend;
  QuickIndex<kPlaces> vectors;
  Offsets<kPlaces> origin;
  Offsets<kPlaces> lane_strides;              // From one element of a vector to the next.
  unsigned long long extents[kMaxIndexRank];  // Of x, for each coordinate.
};

}  // namespace glassdnn::cuda::transform
