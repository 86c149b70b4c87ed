// Shared by host and device code.
#pragma once

namespace glassdnn::cuda::sampler {

constexpr int kGridThreads = 256;
// Forward, a thread writes this many rows of one column.
constexpr int kGridRows = 4;

struct GridShape {
  long long images, rows, columns;
  int parts;  // Backward, the blocks that share an image.
};

}  // namespace glassdnn::cuda::sampler
