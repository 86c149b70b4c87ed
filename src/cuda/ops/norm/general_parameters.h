// Shared by host and device code.
#pragma once

#include "cuda/device/strided_index.h"

namespace glassdnn::cuda::norm {

// Each is a pair of sums over groups of x's elements, which give two results for each group.
enum class NormSum : unsigned char {
  kStatistics,          // The mean and the inverse deviation.
  kInputGradient,       // The averages of g and of g * normalized x, where g is dy * scale.
  kParameterGradients,  // Those of the bias and of the scale.
};

struct NormSumParameters {
  // Results go to the workspace, to the caller's tensors, or to both.
  enum {
    kX,
    kDy,
    kScale,
    kMean,
    kInverseDeviation,
    kFirstResult,
    kSecondResult,
    kFirstCopy,
    kSecondCopy,
    kCount,
  };

  void* data[kCount];
  GroupedIndex<kCount> index;
  // Where several blocks share each group, their sums wait here, as [split][group][2].
  double* partials;
  int splits;
  double epsilon;
};

}  // namespace glassdnn::cuda::norm
