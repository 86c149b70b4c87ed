// Shared by host and device code.
#pragma once

namespace glassdnn::cuda {

constexpr int kSumPartsThreads = 1024;

// One of an epilogue's totals, and a row of partial sums for each of its `parts`.
struct TotalParts {
  const float* rows;
  float* total;
  int parts, columns;
  int block_columns;  // A power of two.
};

struct SumPartsParameters {
  static constexpr int kMostTotals = 3;
  TotalParts totals[kMostTotals];
};

}  // namespace glassdnn::cuda
