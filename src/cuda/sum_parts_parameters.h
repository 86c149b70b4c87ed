// Shared by host and device code.
#pragma once

namespace glassdnn::cuda {

constexpr int kSumPartsThreads = 1024;

// Rows of partial sums, `pitch` apart. Each slice of `slice_parts` of them gives a row of `sums`,
// which may take the place of the slice's first.
struct TotalParts {
  const float* rows;
  float* sums;
  long long pitch;
  int parts, slice_parts, columns;
  int block_columns;  // A power of two.
};

struct SumPartsParameters {
  static constexpr int kMostTotals = 3;
  TotalParts totals[kMostTotals];
};

}  // namespace glassdnn::cuda
