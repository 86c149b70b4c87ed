// Shared by host and device code.
#pragma once

#include "cuda/device/quick_index.h"

namespace glassdnn::cuda {

constexpr int kMapThreads = 256;
constexpr int kMapOperands = 4;

template <int kOperands>
struct VectorWalk {
  // Its points are vectors of neighbouring elements along its first axis.
  QuickIndex<kOperands> vectors;
  // The elements of a linear index that follow its last whole vector.
  int leftovers;
};

// Operand 0 is the result, and the inputs follow.
struct MapParameters {
  void* data[kMapOperands];
  Blend blend;
  VectorWalk<kMapOperands> walk;
};

}  // namespace glassdnn::cuda
