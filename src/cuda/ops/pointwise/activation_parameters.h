// Shared by host and device code.
#pragma once

namespace glassdnn::cuda {

// The run-time part of an ActivationFunction. Its kind is a compile-time parameter.
struct ActivationParameters {
  double lower;
  double upper;
  double coefficient;
  bool propagates_nan;

#ifndef __CUDACC__
  template <class Function>
  static ActivationParameters of(const Function& function) {
    return {function.lower, function.upper, function.coefficient, function.propagates_nan};
  }
#endif
};

}  // namespace glassdnn::cuda
