// Shared by host and device code.
#pragma once

#include "cuda/device/divisor.h"

namespace glassdnn::cuda {

constexpr int kPackingThreads = 256;

// Strides and offsets are in elements, and fit 31 bits.
struct UnfoldParameters {
  // Tap t of position p reads the coordinate first + p * step + t * tap_step.
  struct Axis {
    Divisor positions, window;
    int first, step, tap_step;
    unsigned extent, stride;
  };

  Axis axes[3];  // Innermost first.
  unsigned image_stride, channel_stride;
  Divisor channels, taps;
  Divisor vectors;  // Of one pixel of the result.
  int pixels;
  int sweep;  // The grid-stride loop's step, in pixels.
};

struct SpreadParameters {
  static constexpr int kThreadRuns = 4;

  struct Axis {
    Divisor runs;  // Of the result. They are single elements on all axes but the first.
    Divisor spacing;
    int source_extent;
  };

  Axis axes[3];  // Innermost first.
  int runs;
};

}  // namespace glassdnn::cuda
