#include "graph/convolution_matcher.h"

#include <algorithm>
#include <utility>

#include "graph/program_builder.h"
#include "problem/broadcast.h"

namespace glassdnn::graph {
namespace {

std::optional<ActivationFunction> activation_of(const PointwiseNode& node) {
  using Kind = ActivationFunction::Kind;
  const auto parameters = std::span(node.inputs).subspan(1);
  if (!std::ranges::all_of(parameters, &Value::is_constant)) return std::nullopt;
  switch (node.operation) {
    case Operator::kConvert:
      return ActivationFunction();
    case Operator::kRelu:
    case Operator::kReluNan:
      return {{Kind::kRelu, parameters[0].number, parameters[1].number, parameters[2].number,
               node.operation == Operator::kReluNan}};
    case Operator::kSigmoid:
      return {{.kind = Kind::kSigmoid}};
    case Operator::kTanh:
      return {{.kind = Kind::kTanh}};
    case Operator::kElu:
      return {{.kind = Kind::kElu, .coefficient = parameters[0].number}};
    case Operator::kSwish:
      return {{.kind = Kind::kSwish, .coefficient = parameters[0].number}};
    default:
      return std::nullopt;
  }
}

// Folds a chain into activation(alpha * sum + beta * addend + bias_scale * bias). Each function
// returns whether its part fits.
class Matcher {
 public:
  bool start(const ConvolutionNode& root, const Value& result) {
    problem_ = root.problem();
    std::array values{&root.x, &root.w, &root.y};
    const std::array tensors{&problem_.x, &problem_.w, &problem_.y};
    current_ = std::exchange(values[problem_.result_operand()], &result);
    const DataType type = result.type();
    if (is_integer(type) || size_of(root.precision) > size_of(compute_type_of(type)) ||
        result.dims() != current_->dims() || (root.beta != 0 && current_->is_virtual())) {
      return false;
    }
    for (int operand = 0; operand < std::ssize(values); ++operand) {
      const Value& value = *values[operand];
      const bool is_overwritten = &value != &result && value.uid == result.uid;
      if (!is_plain(value) || value.type() != type || is_overwritten) return false;
      bind(operand, value, *tensors[operand]);
    }
    problem_.allows_tf32 = root.allows_tf32 && type == DataType::kFloat32;
    step_.scalars[Convolution::kAlpha] = root.alpha;
    return add(result, root.beta);
  }

  bool fold(const PointwiseNode& node) {
    const Value& previous = *std::exchange(current_, &node.y);
    const DataType compute_type = compute_type_of(problem_.type());
    const bool rounds = node.operation == Operator::kConvert && node.y.is_virtual() &&
                        node.y.type() != compute_type;
    if (!previous.is_virtual() || is_integer(previous.type()) || rounds ||
        held_type_of(node.precision) != compute_type || node.inputs.empty()) {
      return false;
    }
    if (node.operation == Operator::kAdd || node.operation == Operator::kSub) {
      const size_t own = node.inputs[0] == previous ? 0 : 1;
      const std::array scales{node.scales[0],
                              node.operation == Operator::kSub ? -node.scales[1] : node.scales[1]};
      return node.inputs[own] == previous && rescale(scales[own]) &&
             add(node.inputs[1 - own], scales[1 - own]);
    }
    const auto function = activation_of(node);
    if (!function || node.inputs[0] != previous) return false;
    if (function->is_identity() && node.scales[0] == 1) return true;
    if (!rescale(node.scales[0])) return false;
    problem_.activation = *function;
    return true;
  }

  Program finish() {
    problem_.validate();
    step_.problem = std::move(problem_);
    Program program;
    program.steps.push_back(std::move(step_));
    program.sequence.add(std::move(bindings_));
    return program;
  }

 private:
  void bind(int operand, const Value& value, Tensor& tensor) {
    tensor = value.tensor;
    bindings_.push_back({operand, value.uid, tensor.alignment()});
  }

  bool rescale(double scale) {
    for (double& scalar : step_.scalars) scalar *= scale;
    return scale != 0 && problem_.activation.is_identity();
  }

  // A term may fit both places. Only one of the result's extents then becomes the addend.
  bool add(const Value& term, double scale) {
    if (scale == 0) return true;
    const Tensor& result = problem_.result();
    const Tensor& tensor = term.tensor;
    const bool fits_addend = !problem_.addend.present() && tensor.type() == result.type() &&
                             tensor.rank() == result.rank();
    const bool fits_bias =
        !problem_.bias.present() && problem_.pass != Convolution::Pass::kFilterGradient &&
        tensor.dims() == per_channel_dims(result) &&
        (tensor.type() == result.type() || tensor.type() == compute_type_of(result.type()));
    if (!is_plain(term) || !(fits_addend || fits_bias)) return false;
    if (fits_bias && !(fits_addend && tensor.dims() == result.dims())) {
      bind(Convolution::kBias, term, problem_.bias);
      step_.scalars[Convolution::kBiasScale] = scale;
      return true;
    }
    bind(Convolution::kAddend, term, problem_.addend);
    problem_.addend = Tensor(tensor.type(), result.dims(), tensor.strides(), tensor.alignment());
    step_.scalars[Convolution::kBeta] = scale;
    return true;
  }

  Convolution problem_;
  Step step_;
  std::vector<Binding> bindings_;
  const Value* current_ = nullptr;  // The end of the chain so far.
};

}  // namespace

std::optional<Program> match_convolution(const Graph& graph) {
  const auto* root = std::get_if<ConvolutionNode>(&graph.front());
  const std::vector<const Value*> results = outputs_of(graph.back());
  Matcher matcher;
  if (root == nullptr || results.size() != 1 || !matcher.start(*root, *results.front())) {
    return std::nullopt;
  }
  for (const Node& node : std::span(graph).subspan(1)) {
    const auto* pointwise = std::get_if<PointwiseNode>(&node);
    if (pointwise == nullptr || !matcher.fold(*pointwise)) return std::nullopt;
  }
  return matcher.finish();
}

}  // namespace glassdnn::graph
