// The pointwise and random-number descriptors, and their operations.

#include <algorithm>
#include <cfloat>
#include <cmath>

#include "api/backend/operation.h"
#include "api/data_types.h"

namespace glassdnn::api::backend {
namespace {

using graph::PointwiseNode;
using Mode = std::pair<cudnnPointwiseMode_t, Operator>;

constexpr auto kModes = std::to_array<Mode>({
    {CUDNN_POINTWISE_ADD, Operator::kAdd},
    {CUDNN_POINTWISE_ADD_SQUARE, Operator::kAddSquare},
    {CUDNN_POINTWISE_DIV, Operator::kDiv},
    {CUDNN_POINTWISE_MAX, Operator::kMax},
    {CUDNN_POINTWISE_MIN, Operator::kMin},
    {CUDNN_POINTWISE_MOD, Operator::kMod},
    {CUDNN_POINTWISE_FLOOR_MOD, Operator::kFloorMod},
    {CUDNN_POINTWISE_MUL, Operator::kMul},
    {CUDNN_POINTWISE_POW, Operator::kPow},
    {CUDNN_POINTWISE_SUB, Operator::kSub},
    {CUDNN_POINTWISE_ABS, Operator::kAbs},
    {CUDNN_POINTWISE_CEIL, Operator::kCeil},
    {CUDNN_POINTWISE_COS, Operator::kCos},
    {CUDNN_POINTWISE_EXP, Operator::kExp},
    {CUDNN_POINTWISE_FLOOR, Operator::kFloor},
    {CUDNN_POINTWISE_LOG, Operator::kLog},
    {CUDNN_POINTWISE_NEG, Operator::kNeg},
    {CUDNN_POINTWISE_RSQRT, Operator::kRsqrt},
    {CUDNN_POINTWISE_SIN, Operator::kSin},
    {CUDNN_POINTWISE_SQRT, Operator::kSqrt},
    {CUDNN_POINTWISE_TAN, Operator::kTan},
    {CUDNN_POINTWISE_ERF, Operator::kErf},
    {CUDNN_POINTWISE_IDENTITY, Operator::kConvert},
    {CUDNN_POINTWISE_RECIPROCAL, Operator::kReciprocal},
    {CUDNN_POINTWISE_ATAN2, Operator::kAtan2},
    {CUDNN_POINTWISE_RELU_FWD, Operator::kRelu},
    {CUDNN_POINTWISE_TANH_FWD, Operator::kTanh},
    {CUDNN_POINTWISE_SIGMOID_FWD, Operator::kSigmoid},
    {CUDNN_POINTWISE_ELU_FWD, Operator::kElu},
    {CUDNN_POINTWISE_GELU_FWD, Operator::kGelu},
    {CUDNN_POINTWISE_SOFTPLUS_FWD, Operator::kSoftplus},
    {CUDNN_POINTWISE_SWISH_FWD, Operator::kSwish},
    {CUDNN_POINTWISE_GELU_APPROX_TANH_FWD, Operator::kGeluTanh},
    {CUDNN_POINTWISE_RELU_BWD, Operator::kReluGradient},
    {CUDNN_POINTWISE_TANH_BWD, Operator::kTanhGradient},
    {CUDNN_POINTWISE_SIGMOID_BWD, Operator::kSigmoidGradient},
    {CUDNN_POINTWISE_ELU_BWD, Operator::kEluGradient},
    {CUDNN_POINTWISE_GELU_BWD, Operator::kGeluGradient},
    {CUDNN_POINTWISE_SOFTPLUS_BWD, Operator::kSoftplusGradient},
    {CUDNN_POINTWISE_SWISH_BWD, Operator::kSwishGradient},
    {CUDNN_POINTWISE_GELU_APPROX_TANH_BWD, Operator::kGeluTanhGradient},
    {CUDNN_POINTWISE_CMP_EQ, Operator::kEqual},
    {CUDNN_POINTWISE_CMP_NEQ, Operator::kNotEqual},
    {CUDNN_POINTWISE_CMP_GT, Operator::kGreater},
    {CUDNN_POINTWISE_CMP_GE, Operator::kGreaterEqual},
    {CUDNN_POINTWISE_CMP_LT, Operator::kLess},
    {CUDNN_POINTWISE_CMP_LE, Operator::kLessEqual},
    {CUDNN_POINTWISE_LOGICAL_AND, Operator::kAnd},
    {CUDNN_POINTWISE_LOGICAL_OR, Operator::kOr},
    {CUDNN_POINTWISE_LOGICAL_NOT, Operator::kNot},
    {CUDNN_POINTWISE_GEN_INDEX, Operator::kIndex},
    {CUDNN_POINTWISE_BINARY_SELECT, Operator::kSelect},
});

struct Function final : State {
  static constexpr const Kind* kKind = &kPointwiseKind;

  cudnnPointwiseMode_t mode = CUDNN_POINTWISE_ADD;
  cudnnDataType_t precision = CUDNN_DATA_FLOAT;
  cudnnNanPropagation_t nan_propagation = CUDNN_NOT_PROPAGATE_NAN;
  double lower = 0, upper = DBL_MAX, slope = 0;
  double elu_alpha = 1, softplus_beta = 1, swish_beta = 1;
  int64_t axis = -1;

  Operator operation = Operator::kAdd;

  void finalize() override {
    operation = operator_of(mode);
    GLASSDNN_REQUIRE(operation != Operator::kIndex || (axis >= 0 && axis < kMaxRank),
                     "CUDNN_ATTR_POINTWISE_AXIS is {}", axis);
    if (nan_propagation != CUDNN_PROPAGATE_NAN) return;
    if (operation == Operator::kRelu) operation = Operator::kReluNan;
    if (operation == Operator::kMin) operation = Operator::kMinNan;
    if (operation == Operator::kMax) operation = Operator::kMaxNan;
  }

  bool is_gradient() const {
    return mode >= CUDNN_POINTWISE_RELU_BWD && mode <= CUDNN_POINTWISE_GELU_APPROX_TANH_BWD;
  }

  // Clients write "no ceiling" as the largest finite number, and expect infinity to pass.
  double ceiling() const {
    return upper >= (precision == CUDNN_DATA_DOUBLE ? DBL_MAX : FLT_MAX) ? HUGE_VAL : upper;
  }

  // The operator's arguments that follow the tensors.
  std::vector<double> parameters() const {
    switch (mode) {
      case CUDNN_POINTWISE_RELU_FWD:
      case CUDNN_POINTWISE_RELU_BWD:
        return {lower, ceiling(), slope};
      case CUDNN_POINTWISE_ELU_FWD:
      case CUDNN_POINTWISE_ELU_BWD:
        return {elu_alpha};
      case CUDNN_POINTWISE_SOFTPLUS_FWD:
      case CUDNN_POINTWISE_SOFTPLUS_BWD:
        return {softplus_beta};
      case CUDNN_POINTWISE_SWISH_FWD:
      case CUDNN_POINTWISE_SWISH_BWD:
        return {swish_beta};
      default:
        return {};
    }
  }

  int tensors() const {
    return std::max(arity_of(operation) - static_cast<int>(parameters().size()), 1);
  }
};

constexpr std::array kFunctionAttributes{
    required<&Function::mode>(GLASSDNN_ATTR(POINTWISE_MODE)),
    required<&Function::precision>(GLASSDNN_ATTR(POINTWISE_MATH_PREC)),
    optional<&Function::nan_propagation>(GLASSDNN_ATTR(POINTWISE_NAN_PROPAGATION)),
    optional<&Function::lower>(GLASSDNN_ATTR(POINTWISE_RELU_LOWER_CLIP)),
    optional<&Function::upper>(GLASSDNN_ATTR(POINTWISE_RELU_UPPER_CLIP)),
    optional<&Function::slope>(GLASSDNN_ATTR(POINTWISE_RELU_LOWER_CLIP_SLOPE)),
    optional<&Function::elu_alpha>(GLASSDNN_ATTR(POINTWISE_ELU_ALPHA)),
    optional<&Function::softplus_beta>(GLASSDNN_ATTR(POINTWISE_SOFTPLUS_BETA)),
    optional<&Function::swish_beta>(GLASSDNN_ATTR(POINTWISE_SWISH_BETA)),
    optional<&Function::axis>(GLASSDNN_ATTR(POINTWISE_AXIS)),
};

void append_constants(PointwiseNode& node, const std::vector<double>& numbers) {
  for (const double number : numbers) {
    node.inputs.push_back(graph::constant(number, compute_type_of(node.precision)));
  }
}

struct Apply final : Operation {
  Ref<Function> function;
  TensorRef x, b, t, y, dx, dy;
  double alpha1 = 1, alpha2 = 1;

  void finalize() override {
    const int mode = function->mode;
    if (function->is_gradient()) {
      GLASSDNN_REQUIRE(dx && dy && (x || y), "pointwise mode {} needs XDESC, DXDESC and DYDESC",
                       mode);
    } else {
      const int tensors = function->tensors();
      GLASSDNN_REQUIRE(x && y, "pointwise mode {} needs XDESC and YDESC", mode);
      GLASSDNN_REQUIRE((b != nullptr) == (tensors > 1), "pointwise mode {} {} BDESC", mode,
                       b ? "takes no" : "needs");
      GLASSDNN_REQUIRE((t != nullptr) == (tensors > 2), "pointwise mode {} {} TDESC", mode,
                       t ? "takes no" : "needs");
    }
    Operation::finalize();
  }

  // Only ReLU's result can stand in for its input.
  const TensorRef& forward_input() const {
    if (x || function->mode == CUDNN_POINTWISE_RELU_BWD) return x ? x : y;
    fail(Status::kNotSupported, "pointwise mode {} needs XDESC, and cannot work from YDESC",
         static_cast<int>(function->mode));
  }

  graph::Node node() const override {
    PointwiseNode node{.operation = function->operation,
                       .y = value_of(function->is_gradient() ? dx : y),
                       .precision = graph_type("a pointwise operation", function->precision),
                       .axis = static_cast<int>(function->axis)};
    if (function->is_gradient()) {
      node.inputs = {dy->value(), forward_input()->value()};
    } else {
      for (const TensorRef& input : {x, b, t}) {
        if (input) node.inputs.push_back(input->value());
      }
    }
    node.scales = {alpha1, b ? alpha2 : 1};
    append_constants(node, function->parameters());
    return node;
  }
};

constexpr std::array kOperationAttributes{
    required<&Apply::function>(GLASSDNN_ATTR(OPERATION_POINTWISE_PW_DESCRIPTOR)),
    optional<&Apply::x>(GLASSDNN_ATTR(OPERATION_POINTWISE_XDESC)),
    optional<&Apply::b>(GLASSDNN_ATTR(OPERATION_POINTWISE_BDESC)),
    optional<&Apply::t>(GLASSDNN_ATTR(OPERATION_POINTWISE_TDESC)),
    optional<&Apply::y>(GLASSDNN_ATTR(OPERATION_POINTWISE_YDESC)),
    optional<&Apply::dx>(GLASSDNN_ATTR(OPERATION_POINTWISE_DXDESC)),
    optional<&Apply::dy>(GLASSDNN_ATTR(OPERATION_POINTWISE_DYDESC)),
    optional<&Apply::alpha1>(GLASSDNN_ATTR(OPERATION_POINTWISE_ALPHA1)),
    optional<&Apply::alpha2>(GLASSDNN_ATTR(OPERATION_POINTWISE_ALPHA2)),
};

struct Distribution final : State {
  static constexpr const Kind* kKind = &kRngKind;

  cudnnRngDistribution_t shape = CUDNN_RNG_DISTRIBUTION_BERNOULLI;
  // -1 is cuDNN's default for each.
  double probability = -1, least = -1, most = -1, mean = -1, deviation = -1;

  void finalize() override {
    if (shape == CUDNN_RNG_DISTRIBUTION_BERNOULLI) {
      GLASSDNN_REQUIRE(probability >= 0 && probability <= 1, "the probability is {}", probability);
    } else if (shape == CUDNN_RNG_DISTRIBUTION_UNIFORM) {
      GLASSDNN_REQUIRE(least <= most, "the minimum {} is above the maximum {}", least, most);
    } else {
      GLASSDNN_REQUIRE(deviation >= 0, "the standard deviation is {}", deviation);
    }
  }
};

constexpr std::array kDistributionAttributes{
    optional<&Distribution::shape>(GLASSDNN_ATTR(RNG_DISTRIBUTION)),
    optional<&Distribution::probability>(GLASSDNN_ATTR(RNG_BERNOULLI_DIST_PROBABILITY)),
    optional<&Distribution::least>(GLASSDNN_ATTR(RNG_UNIFORM_DIST_MINIMUM)),
    optional<&Distribution::most>(GLASSDNN_ATTR(RNG_UNIFORM_DIST_MAXIMUM)),
    optional<&Distribution::mean>(GLASSDNN_ATTR(RNG_NORMAL_DIST_MEAN)),
    optional<&Distribution::deviation>(GLASSDNN_ATTR(RNG_NORMAL_DIST_STANDARD_DEVIATION)),
};

// A number, or else a tensor.
struct Seed {
  int64_t number = 0;
  TensorRef tensor;

  graph::Value value() const {
    return tensor ? tensor->value() : graph::constant(int64_scalar(number), DataType::kInt64);
  }
};

void read(const Input& input, Seed& seed) {
  Seed given;
  if (input.type == CUDNN_TYPE_INT64) {
    backend::read(input, given.number);
  } else {
    backend::read(input, given.tensor);
  }
  seed = given;
}

void write(const Output& output, const Seed& seed) {
  if (seed.tensor) {
    backend::write(output, seed.tensor);
  } else {
    backend::write(output, seed.number);
  }
}

struct Draw final : Operation {
  Ref<Distribution> distribution;
  Seed seed, offset;
  TensorRef y;

  graph::Node node() const override {
    // The probability keeps all its digits, so that the mask is the one that attention draws.
    PointwiseNode node{.operation = Operator::kBernoulli,
                       .inputs = {seed.value(), offset.value()},
                       .y = y->value()};
    node.precision = compute_type_of(node.y.type());
    if (distribution->shape == CUDNN_RNG_DISTRIBUTION_BERNOULLI) {
      node.inputs.push_back(graph::constant(distribution->probability, DataType::kFloat64));
    } else if (distribution->shape == CUDNN_RNG_DISTRIBUTION_UNIFORM) {
      node.operation = Operator::kUniform;
      append_constants(node, {distribution->least, distribution->most});
    } else {
      node.operation = Operator::kNormal;
      append_constants(node, {distribution->mean, distribution->deviation});
    }
    return node;
  }
};

constexpr std::array kDrawAttributes{
    required<&Draw::distribution>(GLASSDNN_ATTR(OPERATION_RNG_DESC)),
    required<&Draw::y>(GLASSDNN_ATTR(OPERATION_RNG_YDESC)),
    optional<&Draw::seed>(GLASSDNN_ATTR(OPERATION_RNG_SEED)),
    optional<&Draw::offset>(GLASSDNN_ATTR(OPERATION_RNG_OFFSET_DESC)),
};

}  // namespace

Operator operator_of(cudnnPointwiseMode_t mode) {
  const auto* found = std::ranges::find(kModes, mode, &Mode::first);
  GLASSDNN_REQUIRE(found != kModes.end(), "{} is not a pointwise mode", static_cast<int>(mode));
  return found->second;
}

constexpr Kind kPointwiseKind = kind_of<Function>(GLASSDNN_KIND(POINTWISE), kFunctionAttributes);
constexpr Kind kPointwiseOperationKind =
    kind_of<Apply>(GLASSDNN_KIND(OPERATION_POINTWISE), kOperationAttributes);
constexpr Kind kRngKind = kind_of<Distribution>(GLASSDNN_KIND(RNG), kDistributionAttributes);
constexpr Kind kRngOperationKind = kind_of<Draw>(GLASSDNN_KIND(OPERATION_RNG), kDrawAttributes);

}  // namespace glassdnn::api::backend
