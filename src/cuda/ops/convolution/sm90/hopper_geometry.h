#pragma once

#include <string>

#include "cuda/ops/convolution/sm90/hopper_convolution_parameters.h"
#include "cuda/runtime/tensor_mapping.h"
#include "problem/convolution.h"

namespace glassdnn::cuda::convolution::hopper {

// A convolution of 2 or 3 spatial axes, as TMA's im2col mode sees it.
class Geometry {
 public:
  // Why im2col cannot express this problem, or empty if it can.
  static std::string why_unsupported(const Convolution& problem);

  explicit Geometry(const Convolution& problem);

  // Without the division into tiles.
  const HopperShape& shape() const { return shape_; }
  TensorMapping source_mapping(int pixels_per_copy) const;

 private:
  HopperShape shape_{};
  Tensor source_;
  Dims lower_, upper_, strides_;  // Innermost first.
};

}  // namespace glassdnn::cuda::convolution::hopper
