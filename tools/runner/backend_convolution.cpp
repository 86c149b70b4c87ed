// Convolution as an operation graph, built and queried in PyTorch's manner.

#include <algorithm>
#include <cmath>

#include "runner/descriptors.h"
#include "runner/fusion.h"
#include "runner/routes.h"

namespace glassdnn::runner {
namespace {

struct PassAttributes {
  cudnnBackendDescriptorType_t operation;
  std::array<BackendDescriptor::Name, 3> tensors;  // By Convolution::Operand.
  BackendDescriptor::Name window, alpha, beta;
};

// By Convolution::Pass.
constexpr std::array<PassAttributes, 3> kPasses{{
    {CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR,
     {CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W,
      CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y},
     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC,
     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA,
     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA},
    {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR,
     {CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_W,
      CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY},
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_BETA},
    {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR,
     {CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_X, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DW,
      CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DY},
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_CONV_DESC,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_BETA},
}};

// Builds the convolution, then whichever of ADD z, ADD bias, the activation and the Fusion it has.
class GraphBuilder {
 public:
  GraphBuilder(const Handle& handle, const Convolution& problem, const Scalars& scalars)
      : problem_(problem),
        scalars_(scalars),
        factors_(scalars, problem.type()),
        constants_({0, 1}, problem.type()),
        rank_(handle.library().is_glassdnn() ? problem.x.rank()
                                             : std::max(problem.x.rank(), kLeastRank)),
        graph_(handle, {.least_rank = rank_, .channels_last = has_channels_innermost(problem)}) {}

  const BackendGraph& build() {
    const bool adds = problem_.addend.present() && !blends(problem_);
    const bool activates = !problem_.activation.is_identity();
    const bool fuses = !problem_.expression.empty();
    steps_left_ = 1 + int{adds} + int{problem_.bias.present()} + int{activates} + int{fuses};
    GraphTensor value = convolve();
    if (adds) value = add(value, problem_.addend, Convolution::kAddend, Convolution::kBeta);
    if (problem_.bias.present()) {
      value = add(value, problem_.bias, Convolution::kBias, Convolution::kBiasScale);
    }
    if (activates) value = finish(pointwise_operation(activation(), value));
    if (fuses) add_fusion(graph_, problem_, scalars_, value, next_output());
    return graph_;
  }

 private:
  BackendDescriptor make(cudnnBackendDescriptorType_t type) const { return graph_.make(type); }
  DataType compute_type() const { return sum_type_of(problem_.type()); }

  // It is virtual for all steps but the last.
  GraphTensor next_output() {
    return --steps_left_ == 0
               ? graph_.operand(problem_.result_operand(), problem_.result())
               : graph_.virtual_tensor(sums_like(problem_.result(), problem_.type()));
  }

  // Gives the operation its output, and returns that.
  GraphTensor finish(BackendDescriptor operation,
                     BackendDescriptor::Name name = CUDNN_ATTR_OPERATION_POINTWISE_YDESC) {
    GraphTensor output = next_output();
    graph_.add(operation.link(name, {output.descriptor}));
    return output;
  }

  BackendDescriptor window() const {
    const int axes = rank_ - 2;
    return make(CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR)
        .set(CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, api_type(compute_type()))
        .set(CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE, api_mode(problem_))
        .set(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, CUDNN_TYPE_INT64, int64_t{axes})
        .set_integers(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, extended(problem_.pad, axes, 0))
        .set_integers(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, extended(problem_.pad_end, axes, 0))
        .set_integers(CUDNN_ATTR_CONVOLUTION_DILATIONS, extended(problem_.dilation, axes, 1))
        .set_integers(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, extended(problem_.stride, axes, 1))
        .finalize();
  }

  GraphTensor convolve() {
    const PassAttributes& names = kPasses[static_cast<size_t>(problem_.pass)];
    BackendDescriptor operation = make(names.operation);
    const std::array layouts{&problem_.x, &problem_.w, &problem_.y};
    for (int index = 0; index < std::ssize(layouts); ++index) {
      if (index == problem_.result_operand()) continue;
      GraphTensor factor = graph_.operand(index, *layouts[index]);
      if (index == problem_.first_factor())
        factor = add_prologue(graph_, problem_, scalars_, factor);
      operation.link(names.tensors[index], {factor.descriptor});
    }
    const void* beta = blends(problem_) ? factors_[Convolution::kBeta] : constants_[0];
    operation.link(names.window, {window()})
        .set_array(names.alpha, factors_.attribute_type(), 1, factors_[Convolution::kAlpha])
        .set_array(names.beta, factors_.attribute_type(), 1, beta);
    return finish(operation, names.tensors[problem_.result_operand()]);
  }

  BackendDescriptor pointwise(cudnnPointwiseMode_t mode) const {
    return make(CUDNN_BACKEND_POINTWISE_DESCRIPTOR)
        .set(CUDNN_ATTR_POINTWISE_MODE, CUDNN_TYPE_POINTWISE_MODE, mode)
        .set(CUDNN_ATTR_POINTWISE_MATH_PREC, CUDNN_TYPE_DATA_TYPE, api_type(compute_type()));
  }

  BackendDescriptor pointwise_operation(BackendDescriptor function,
                                        const GraphTensor& input) const {
    return make(CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR)
        .link(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, {function.finalize()})
        .link(CUDNN_ATTR_OPERATION_POINTWISE_XDESC, {input.descriptor})
        .set_array(CUDNN_ATTR_OPERATION_POINTWISE_ALPHA1, factors_.attribute_type(), 1,
                   constants_[1]);
  }

  GraphTensor add(const GraphTensor& value, const Tensor& term, Convolution::Operand operand,
                  Convolution::Scalar factor) {
    return finish(
        pointwise_operation(pointwise(CUDNN_POINTWISE_ADD), value)
            .link(CUDNN_ATTR_OPERATION_POINTWISE_BDESC, {graph_.operand(operand, term).descriptor})
            .set_array(CUDNN_ATTR_OPERATION_POINTWISE_ALPHA2, factors_.attribute_type(), 1,
                       factors_[factor]));
  }

  BackendDescriptor activation() const {
    using Kind = ActivationFunction::Kind;
    constexpr std::array kModes{CUDNN_POINTWISE_IDENTITY,    CUDNN_POINTWISE_RELU_FWD,
                                CUDNN_POINTWISE_SIGMOID_FWD, CUDNN_POINTWISE_TANH_FWD,
                                CUDNN_POINTWISE_ELU_FWD,     CUDNN_POINTWISE_SWISH_FWD};
    const ActivationFunction& function = problem_.activation;
    BackendDescriptor descriptor = pointwise(kModes[static_cast<size_t>(function.kind)]);
    const auto set = [&](BackendDescriptor::Name name, double value) {
      descriptor.set(name, CUDNN_TYPE_DOUBLE, value);
    };
    if (function.kind == Kind::kElu) set(CUDNN_ATTR_POINTWISE_ELU_ALPHA, function.coefficient);
    if (function.kind == Kind::kSwish) set(CUDNN_ATTR_POINTWISE_SWISH_BETA, function.coefficient);
    if (function.kind == Kind::kRelu) {
      descriptor.set(CUDNN_ATTR_POINTWISE_NAN_PROPAGATION, CUDNN_TYPE_NAN_PROPOGATION,
                     api_nan_mode(function.propagates_nan));
      set(CUDNN_ATTR_POINTWISE_RELU_LOWER_CLIP, function.lower);
      set(CUDNN_ATTR_POINTWISE_RELU_LOWER_CLIP_SLOPE, function.coefficient);
      if (std::isfinite(function.upper)) set(CUDNN_ATTR_POINTWISE_RELU_UPPER_CLIP, function.upper);
    }
    return descriptor;
  }

  const Convolution& problem_;
  Scalars scalars_;
  Factors factors_;
  Factors constants_;  // 0 and 1.
  int rank_;
  BackendGraph graph_;
  int steps_left_ = 0;
};

}  // namespace

std::vector<Choice> backend_choices(const Handle& handle, const Convolution& problem,
                                    const Scalars& scalars) {
  return GraphBuilder(handle, problem, scalars).build().choices();
}

}  // namespace glassdnn::runner
