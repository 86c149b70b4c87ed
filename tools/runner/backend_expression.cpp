// An Expression as pointwise and random-number operations.

#include <algorithm>
#include <cfloat>
#include <map>

#include "base/error.h"
#include "runner/backend_graph.h"
#include "runner/descriptors.h"

namespace glassdnn::runner {
namespace {

using enum Operator;
using Name = BackendDescriptor::Name;

// The last arguments of some operators are attributes in the API.
struct Mode {
  cudnnPointwiseMode_t mode;
  std::vector<Name> attributes{};
};

const Mode& mode_of(Operator operation) {
  const std::vector<Name> clips{CUDNN_ATTR_POINTWISE_RELU_LOWER_CLIP,
                                CUDNN_ATTR_POINTWISE_RELU_UPPER_CLIP,
                                CUDNN_ATTR_POINTWISE_RELU_LOWER_CLIP_SLOPE};
  static const std::map<Operator, Mode> kModes{
      {kConvert, {CUDNN_POINTWISE_IDENTITY}},
      {kAbs, {CUDNN_POINTWISE_ABS}},
      {kNeg, {CUDNN_POINTWISE_NEG}},
      {kCeil, {CUDNN_POINTWISE_CEIL}},
      {kFloor, {CUDNN_POINTWISE_FLOOR}},
      {kSqrt, {CUDNN_POINTWISE_SQRT}},
      {kRsqrt, {CUDNN_POINTWISE_RSQRT}},
      {kReciprocal, {CUDNN_POINTWISE_RECIPROCAL}},
      {kExp, {CUDNN_POINTWISE_EXP}},
      {kLog, {CUDNN_POINTWISE_LOG}},
      {kSin, {CUDNN_POINTWISE_SIN}},
      {kCos, {CUDNN_POINTWISE_COS}},
      {kTan, {CUDNN_POINTWISE_TAN}},
      {kErf, {CUDNN_POINTWISE_ERF}},
      {kTanh, {CUDNN_POINTWISE_TANH_FWD}},
      {kSigmoid, {CUDNN_POINTWISE_SIGMOID_FWD}},
      {kGelu, {CUDNN_POINTWISE_GELU_FWD}},
      {kGeluTanh, {CUDNN_POINTWISE_GELU_APPROX_TANH_FWD}},
      {kNot, {CUDNN_POINTWISE_LOGICAL_NOT}},
      {kAdd, {CUDNN_POINTWISE_ADD}},
      {kSub, {CUDNN_POINTWISE_SUB}},
      {kMul, {CUDNN_POINTWISE_MUL}},
      {kDiv, {CUDNN_POINTWISE_DIV}},
      {kMod, {CUDNN_POINTWISE_MOD}},
      {kFloorMod, {CUDNN_POINTWISE_FLOOR_MOD}},
      {kAddSquare, {CUDNN_POINTWISE_ADD_SQUARE}},
      {kMin, {CUDNN_POINTWISE_MIN}},
      {kMax, {CUDNN_POINTWISE_MAX}},
      {kMinNan, {CUDNN_POINTWISE_MIN}},
      {kMaxNan, {CUDNN_POINTWISE_MAX}},
      {kPow, {CUDNN_POINTWISE_POW}},
      {kAtan2, {CUDNN_POINTWISE_ATAN2}},
      {kEqual, {CUDNN_POINTWISE_CMP_EQ}},
      {kNotEqual, {CUDNN_POINTWISE_CMP_NEQ}},
      {kGreater, {CUDNN_POINTWISE_CMP_GT}},
      {kGreaterEqual, {CUDNN_POINTWISE_CMP_GE}},
      {kLess, {CUDNN_POINTWISE_CMP_LT}},
      {kLessEqual, {CUDNN_POINTWISE_CMP_LE}},
      {kAnd, {CUDNN_POINTWISE_LOGICAL_AND}},
      {kOr, {CUDNN_POINTWISE_LOGICAL_OR}},
      {kSelect, {CUDNN_POINTWISE_BINARY_SELECT}},
      {kRelu, {CUDNN_POINTWISE_RELU_FWD, clips}},
      {kReluNan, {CUDNN_POINTWISE_RELU_FWD, clips}},
      {kElu, {CUDNN_POINTWISE_ELU_FWD, {CUDNN_ATTR_POINTWISE_ELU_ALPHA}}},
      {kSoftplus, {CUDNN_POINTWISE_SOFTPLUS_FWD, {CUDNN_ATTR_POINTWISE_SOFTPLUS_BETA}}},
      {kSwish, {CUDNN_POINTWISE_SWISH_FWD, {CUDNN_ATTR_POINTWISE_SWISH_BETA}}},
      {kReluGradient, {CUDNN_POINTWISE_RELU_BWD, clips}},
      {kEluGradient, {CUDNN_POINTWISE_ELU_BWD, {CUDNN_ATTR_POINTWISE_ELU_ALPHA}}},
      {kSoftplusGradient, {CUDNN_POINTWISE_SOFTPLUS_BWD, {CUDNN_ATTR_POINTWISE_SOFTPLUS_BETA}}},
      {kSwishGradient, {CUDNN_POINTWISE_SWISH_BWD, {CUDNN_ATTR_POINTWISE_SWISH_BETA}}},
      {kTanhGradient, {CUDNN_POINTWISE_TANH_BWD}},
      {kSigmoidGradient, {CUDNN_POINTWISE_SIGMOID_BWD}},
      {kGeluGradient, {CUDNN_POINTWISE_GELU_BWD}},
      {kGeluTanhGradient, {CUDNN_POINTWISE_GELU_APPROX_TANH_BWD}},
  };
  return kModes.at(operation);
}

class Emitter {
 public:
  Emitter(BackendGraph& graph, const Expression& expression, const std::vector<GraphTensor>& inputs,
          std::span<const double> scalars, const std::vector<GraphTensor>& outputs,
          const std::optional<GraphTensor>& sum)
      : graph_(graph),
        expression_(expression),
        inputs_(inputs),
        scalars_(scalars),
        outputs_(outputs),
        sum_(sum),
        box_(outputs.at(0).layout) {}

  void emit() {
    for (const Step& step : expression_.steps()) dims_.push_back(dims_of(step));
    for (size_t k = 0; k < outputs_.size(); ++k) {
      const int result = expression_.results()[k];
      const DataType precision = held_type_of(step_at(result).type);
      if (writes_directly(result, outputs_[k].layout.type())) {
        emit_step(step_at(result), outputs_[k]);
      } else {
        graph_.add_pointwise(CUDNN_POINTWISE_IDENTITY, precision, {tensor_of(result)}, outputs_[k]);
      }
    }
  }

 private:
  const Step& step_at(int place) const { return expression_.steps()[place]; }

  // Whether the step's only purpose is to be stored as `type`.
  bool writes_directly(int place, DataType type) const {
    const Step& step = step_at(place);
    auto uses = std::ranges::count(expression_.results(), place);
    for (const Step& other : expression_.steps()) {
      uses += std::ranges::count(other.arguments(), place);
    }
    const bool keeps_value = step.operation != kConvert && step.type == held_type_of(step.type);
    return !is_leaf(step.operation) && uses == 1 && (step.type == type || keeps_value);
  }

  // In the form of Arguments::scalars.
  double slot_of(const Step& step) const {
    if (step.operation == kScalar) return scalars_[step.which()];
    if (step.operation != kConstant) {
      fail(Status::kNotSupported, "the backend API needs a number in the place of {}",
           name_of(step.operation));
    }
    return step.type == DataType::kInt64 ? int64_scalar(round_to_int64(step.number)) : step.number;
  }

  // Sets one attribute to each of the step's last arguments.
  void set_attributes(BackendDescriptor& descriptor, const Step& step,
                      const std::vector<Name>& names) const {
    const auto arguments = step.arguments().last(names.size());
    for (size_t k = 0; k < names.size(); ++k) {
      double value = slot_of(step_at(arguments[k]));
      if (names[k] == CUDNN_ATTR_POINTWISE_RELU_UPPER_CLIP) {
        value = std::min<double>(value, step.type == DataType::kFloat64 ? DBL_MAX : FLT_MAX);
      }
      descriptor.set(names[k], CUDNN_TYPE_DOUBLE, value);
    }
  }

  // Each step is only as large as its arguments need.
  Dims dims_of(const Step& step) const {
    if (step.operation == kInput) return inputs_[step.which()].layout.dims();
    if (step.operation == kSum || step.operation == kIndex || is_random(step.operation)) {
      return box_.dims();
    }
    Dims dims = Dims::filled(box_.rank(), 1);
    for (const int argument : step.arguments()) {
      for (int axis = 0; axis < dims.size(); ++axis) {
        dims[axis] = std::max(dims[axis], dims_[argument][axis]);
      }
    }
    return dims;
  }

  GraphTensor tensor_of(int place) {
    const Step& step = step_at(place);
    if (step.operation == kInput) return inputs_[step.which()];
    if (step.operation == kSum) return sum_.value();
    if (const auto known = tensors_.find(place); known != tensors_.end()) return known->second;
    const bool is_number = step.operation == kScalar || step.operation == kConstant;
    const Tensor dense = box_.dense_like(dims_[place]);
    const GraphTensor tensor =
        is_number ? graph_.by_value(slot_of(step), step.type, box_.rank())
                  : graph_.virtual_tensor({step.type, dense.dims(), dense.strides()});
    if (!is_number) emit_step(step, tensor);
    return tensors_.emplace(place, tensor).first->second;
  }

  void emit_step(const Step& step, const GraphTensor& output) {
    if (step.operation == kIndex) return emit_index(step, output);
    if (is_random(step.operation)) return emit_random(step, output);
    const Mode& mode = mode_of(step.operation);
    std::vector<GraphTensor> inputs;
    while (inputs.size() + mode.attributes.size() < step.arguments().size()) {
      inputs.push_back(tensor_of(step.slots[inputs.size()]));
    }
    const DataType precision = expression_.argument_type(step, 0);
    graph_.add_pointwise(mode.mode, precision, inputs, output, [&](BackendDescriptor& function) {
      const Operator operation = step.operation;
      const bool propagates = operation == kMinNan || operation == kMaxNan || operation == kReluNan;
      function.set(CUDNN_ATTR_POINTWISE_NAN_PROPAGATION, CUDNN_TYPE_NAN_PROPOGATION,
                   api_nan_mode(propagates));
      set_attributes(function, step, mode.attributes);
    });
  }

  // The API takes the extents from a tensor.
  void emit_index(const Step& step, const GraphTensor& output) {
    const auto model = std::ranges::find_if(
        inputs_, [this](const GraphTensor& input) { return input.layout.dims() == box_.dims(); });
    if (!sum_ && model == inputs_.end()) {
      fail(Status::kNotSupported, "the backend API makes indices only beside a whole input");
    }
    graph_.add_pointwise(CUDNN_POINTWISE_GEN_INDEX, step.type, {sum_ ? *sum_ : *model}, output,
                         [&](BackendDescriptor& function) {
                           function.set(CUDNN_ATTR_POINTWISE_AXIS, CUDNN_TYPE_INT64,
                                        int64_t{step.which()});
                         });
  }

  void emit_random(const Step& step, const GraphTensor& output) {
    BackendDescriptor generator = graph_.make(CUDNN_BACKEND_RNG_DESCRIPTOR);
    const auto describe = [&](cudnnRngDistribution_t distribution, const std::vector<Name>& names) {
      generator.set(CUDNN_ATTR_RNG_DISTRIBUTION, CUDNN_TYPE_RNG_DISTRIBUTION, distribution);
      set_attributes(generator, step, names);
    };
    if (step.operation == kBernoulli) {
      describe(CUDNN_RNG_DISTRIBUTION_BERNOULLI, {CUDNN_ATTR_RNG_BERNOULLI_DIST_PROBABILITY});
    } else if (step.operation == kUniform) {
      describe(CUDNN_RNG_DISTRIBUTION_UNIFORM,
               {CUDNN_ATTR_RNG_UNIFORM_DIST_MINIMUM, CUDNN_ATTR_RNG_UNIFORM_DIST_MAXIMUM});
    } else {
      describe(CUDNN_RNG_DISTRIBUTION_NORMAL,
               {CUDNN_ATTR_RNG_NORMAL_DIST_MEAN, CUDNN_ATTR_RNG_NORMAL_DIST_STANDARD_DEVIATION});
    }
    graph_.add(
        graph_.make(CUDNN_BACKEND_OPERATION_RNG_DESCRIPTOR)
            .link(CUDNN_ATTR_OPERATION_RNG_DESC, {generator.finalize()})
            .link(CUDNN_ATTR_OPERATION_RNG_SEED, {tensor_of(step.slots[0]).descriptor})
            .link(CUDNN_ATTR_OPERATION_RNG_OFFSET_DESC, {tensor_of(step.slots[1]).descriptor})
            .link(CUDNN_ATTR_OPERATION_RNG_YDESC, {output.descriptor}));
  }

  BackendGraph& graph_;
  const Expression& expression_;
  const std::vector<GraphTensor>& inputs_;
  std::span<const double> scalars_;
  const std::vector<GraphTensor>& outputs_;
  const std::optional<GraphTensor>& sum_;
  Tensor box_;
  // By the place of a step.
  std::vector<Dims> dims_;
  std::map<int, GraphTensor> tensors_;
};

}  // namespace

void BackendGraph::add_expression(const Expression& expression,
                                  const std::vector<GraphTensor>& inputs,
                                  std::span<const double> scalars,
                                  const std::vector<GraphTensor>& outputs,
                                  const std::optional<GraphTensor>& sum) {
  Emitter(*this, expression, inputs, scalars, outputs, sum).emit();
}

}  // namespace glassdnn::runner
