// Shared by host and device code.
#pragma once

#include "cuda/expression/scalars.h"
#include "cuda/walk/map_parameters.h"

namespace glassdnn::cuda::pointwise {

constexpr int kFirstPointwiseOutput = 12;
constexpr int kPointwiseOperands = 16;

// Tensors of equal strides share one of the walk's kLayouts offsets. A coordinate is an offset too:
// that of a tensor whose only stride is 1.
template <int kLayouts>
struct PointwiseParameters {
  void* data[kPointwiseOperands];  // By Pointwise::Operand.
  ExpressionScalars scalars;
  VectorWalk<kLayouts> walk;
};

}  // namespace glassdnn::cuda::pointwise
