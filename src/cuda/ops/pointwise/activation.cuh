#pragma once

#include "cuda/ops/pointwise/activation_parameters.h"

// In the order of ActivationFunction::Kind.
enum ActivationKind { kIdentity, kRelu, kSigmoid, kTanh, kElu, kSwish };

template <int kKind, class Real>
struct Activator {
  Real lower, upper, coefficient;
  bool propagates_nan;

  __device__ explicit Activator(const glassdnn::cuda::ActivationParameters& parameters)
      : lower(parameters.lower),
        upper(parameters.upper),
        coefficient(parameters.coefficient),
        propagates_nan(parameters.propagates_nan) {}

  __device__ Real operator()(Real x) const {
    if constexpr (kKind == kRelu) {
      if (x != x) return propagates_nan ? x : lower;
      if (x > lower) return min(x, upper);
      return coefficient == 0 ? lower : lower + coefficient * (x - lower);  // x may be infinite.
    } else if constexpr (kKind == kSigmoid) {
      return 1 / (1 + exp(-x));
    } else if constexpr (kKind == kTanh) {
      return tanh(x);
    } else if constexpr (kKind == kElu) {
      return x > 0 ? x : coefficient * expm1(x);
    } else if constexpr (kKind == kSwish) {
      return x / (1 + exp(-coefficient * x));
    } else {
      return x;
    }
  }
};
