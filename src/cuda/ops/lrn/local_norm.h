// Shared by host and device code.
#pragma once

#include "cuda/device/strided_index.h"

namespace glassdnn::cuda::lrn {

// d = bias + scale * energy, and y = x * d^-power.
template <class Real>
struct NormConstants {
  Real bias, scale, power;
};

// The tensors of the general kernels. kShares is a dense array of g, in the workspace.
struct NormOperands {
  enum { kX, kResult, kDy, kMeans, kDmeans, kShares, kCount };

  void* data[kCount];
  Blend blend;
};

// An index gives each element's offsets, and then its coordinates along the window's axes.
constexpr int kNormAxes = 3;
constexpr int kNormOffsets = NormOperands::kCount + kNormAxes;

struct NormAxis {
  long long extent;
  long long strides[NormOperands::kCount];
};

struct NormWindow {
  NormAxis axes[kNormAxes];  // The slowest first.
  int behind, ahead;
  NormConstants<double> constants;
};

}  // namespace glassdnn::cuda::lrn
