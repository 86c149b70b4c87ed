// Shared by host and device code.
#pragma once

#include "cuda/device/divisor.h"

namespace glassdnn::cuda::gathering {

constexpr int kInterpolationThreads = 256;

// Position p of y lies at (p * step + origin) / unit - margin in x. The margin keeps the dividend
// from being negative.
struct InterpolationAxis {
  int sources, targets;  // The extents of x and of y.
  int step, origin, margin;
  Divisor unit;
  float inverse_unit;
};

// A dense tensor is planes of rows x columns x depth. The depth is 1 channels-first, and otherwise
// holds the channels. A thread has a band of the result's rows.
struct InterpolationParameters {
  InterpolationAxis down, across;
  int depth, band_rows, threads;
  // These number the threads, with the first moving fastest.
  Divisor depth_vectors, column_groups, bands;
};

}  // namespace glassdnn::cuda::gathering
