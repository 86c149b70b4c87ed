// A training-mode norm folded into the 1x1 convolution before it, so that neither the convolution's
// result nor its gradient is ever stored.
//
// With pixels as rows, y = x W'. So y's statistics follow from the mean and the covariance of the
// much narrower x. The norm is then known before the convolution runs, as a frozen one is.
#pragma once

#include "graph/network/pass_builder.h"

namespace glassdnn::graph::network {

struct FoldedForward {
  // The convolution is to read this in place of x.
  Value centred;
  // The norm, for the convolution's result on that.
  Value scale, bias;
};

// `value` gives the place of a tensor that the pass reads or writes.
FoldedForward fold_forward(PassBuilder& builder, const Fold& fold,
                           const std::function<Value(TensorId)>& value);

// x's gradient is dy left - centred right + bias, with dy the gradient of the norm's result.
class FoldedBackward {
 public:
  // Writes the gradients of the filter and of the scale, given the sum of dy by channel.
  FoldedBackward(PassBuilder& builder, const Fold& fold, const Value& dy, const Value& dy_sum);

  // Nothing follows its data gradient but pointwise nodes.
  Value source_gradient() const;

 private:
  // matrix * unit, in the type of the layer's factors.
  struct Factor {
    Value matrix, unit;
  };

  Factor as_factor(const Value& matrix) const;

  PassBuilder* builder_;
  const Fold* fold_;
  Value dy_, bias_;
  Factor left_, right_;
};

}  // namespace glassdnn::graph::network
