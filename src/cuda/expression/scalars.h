// Shared by host and device code.
#pragma once

namespace glassdnn::cuda {

// Each is the bits of a float, double, int or long long, so that kernels convert nothing.
struct ExpressionScalars {
  static constexpr int kCount = 22;  // An expression's, and the six that an epilogue adds.
  unsigned long long bits[kCount];
};

}  // namespace glassdnn::cuda
