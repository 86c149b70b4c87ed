// What the softmax engines have in common.
#pragma once

#include <string>

#include "cuda/ops/softmax/parameters.h"
#include "cuda/runtime/kernel_spec.h"
#include "plan/launcher.h"
#include "problem/softmax.h"

namespace glassdnn::cuda::softmax {

// With the macros of formula.cuh.
inline KernelSpec softmax_kernel(const std::string& file, const std::string& function,
                                 const Softmax& problem) {
  return KernelSpec("cuda/ops/softmax/" + file, function)
      .with("ELEMENT", problem.x.type())
      .with("BACKWARD", problem.direction == Direction::kBackward)
      .with("LOGARITHM", problem.logarithm);
}

// The extents of x, with 1 along the axes that are normalized.
inline Dims softmax_groups(const Softmax& problem) {
  Dims groups = problem.x.dims();
  const int last_normalized = problem.per_instance ? groups.size() - 1 : 1;
  for (int axis = 1; axis <= last_normalized; ++axis) groups[axis] = 1;
  return groups;
}

inline SoftmaxOperands softmax_operands(const Softmax& problem, const Arguments& arguments) {
  const auto& data = arguments.operands;
  const Blend blend{arguments.scalars[Softmax::kAlpha],
                    problem.accumulates ? arguments.scalars[Softmax::kBeta] : 0};
  if (problem.direction == Direction::kForward)
    return {{data[Softmax::kX]}, data[Softmax::kY], blend};
  return {{data[Softmax::kY], data[Softmax::kDy]}, data[Softmax::kDx], blend};
}

}  // namespace glassdnn::cuda::softmax
