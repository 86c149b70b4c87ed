// The host's side of prologue.cuh.
#pragma once

#include "cuda/expression/source.h"
#include "cuda/gemm/prologue/prologue_parameters.h"
#include "cuda/runtime/kernel_spec.h"
#include "plan/launcher.h"
#include "problem/convolution.h"

namespace glassdnn::cuda {

// What rewriting one line adds to a step, if one warpgroup does it.
constexpr double kPrologueCyclesPerLine = 5;

class Prologue {
 public:
  // None.
  Prologue() = default;
  // The factor's channels lie along `axis`, which the product sums over.
  Prologue(const Fusion& fusion, const Tensor& factor, int axis);

  // Whether there is none, or it is a function of a 16-bit element and its channel alone.
  bool fits_kernel() const { return fits_kernel_; }
  // `spec` with the macros of prologue.cuh.
  KernelSpec configure(KernelSpec spec) const;
  PrologueParameters bind(const Arguments& arguments) const;

 private:
  Expression expression_;
  ScalarPacker pack_scalars_{expression_};
  std::string input_types_;
  int channels_ = 0;
  bool fits_kernel_ = true;
};

inline Prologue prologue_of(const Convolution& problem) {
  return {problem, problem.tensor(problem.first_factor()), 1};
}

}  // namespace glassdnn::cuda
