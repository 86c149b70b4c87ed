// Shared by host and device code: the random numbers of expressions.
#pragma once

#include "cuda/device/random.h"

namespace glassdnn::cuda {

// An element, as random.h sees it. `plane` counts row-major over all but the last two axes.
struct RandomPlace {
  long long plane;
  long long row;
  long long column;
};

class RandomElement {
 public:
  GLASSDNN_SHARED constexpr RandomElement(long long seed, long long offset, RandomPlace place)
      : plane_(RandomPlane::of(seed, offset, place.plane)),
        row_(static_cast<unsigned>(place.row)),
        column_(static_cast<unsigned>(place.column)) {}

  GLASSDNN_SHARED constexpr bool keeps(float probability) const {
    if (!(probability > 0)) return false;
    return probability >= 1 || plane_.keeps(row_, column_, keep_threshold(probability));
  }

  // One of two independent multiples of 2^-24 in [0, 1).
  GLASSDNN_SHARED constexpr float fraction(int which) const {
    return static_cast<float>(plane_.draw(row_, column_).words[which] >> 8) * 0x1p-24F;
  }

 private:
  RandomPlane plane_;
  unsigned row_;
  unsigned column_;
};

}  // namespace glassdnn::cuda
