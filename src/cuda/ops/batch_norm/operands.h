// Shared by host and device code.
#pragma once

#include "cuda/device/strided_index.h"

namespace glassdnn::cuda::batch_norm {

// The tensors and scalars of a BatchNorm.
struct BatchNormOperands {
  // The order of the tensors in the general kernel's index.
  enum { kX, kY, kZ, kDy, kDx, kDz, kParameters, kCount };

  void *x, *y, *z, *dy, *dx, *dz;
  void *scale, *bias;
  void *running_mean, *running_variance;
  void *saved_mean, *saved_inverse_deviation;
  void *scale_gradient, *bias_gradient;
  Blend blend;
  Blend parameter_blend;
  double epsilon;
  double momentum;
};

// The size of one block's partial sums for one channel, in the general engine.
constexpr int kBatchNormShareBytes = 40;

}  // namespace glassdnn::cuda::batch_norm
