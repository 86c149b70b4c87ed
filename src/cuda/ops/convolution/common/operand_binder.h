// The host's side of operands.h.
#pragma once

#include "cuda/ops/convolution/common/operands.h"
#include "plan/launcher.h"
#include "problem/convolution.h"

namespace glassdnn::cuda::convolution {

// Whether channels lie closer together in memory than pixels do.
bool channels_are_inner(const Tensor& tensor);

class OperandBinder {
 public:
  // Whether every offset fits an int, also for a tile that overhangs its tensor.
  static bool can_address(const Convolution& problem);

  // The problem has three spatial axes.
  explicit OperandBinder(const Convolution& problem);

  // Without the addresses.
  const ConvolutionOperands& shapes() const { return shapes_; }
  ConvolutionOperands bind(const Arguments& arguments) const;

 private:
  ConvolutionOperands shapes_;
  bool is_data_gradient_;
  int64_t first_tap_bytes_ = 0;
};

}  // namespace glassdnn::cuda::convolution
