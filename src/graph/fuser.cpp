#include "graph/fuser.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "base/error.h"
#include "graph/rewriter.h"

namespace glassdnn::graph {
namespace {

using Nodes = std::span<const Node* const>;

bool is_product(const Node* node) { return !std::holds_alternative<PointwiseNode>(*node); }

const Value& result_of(const Node* node) { return *outputs_of(*node).front(); }

// Other numbers are run-time scalars, so that they do not multiply the kernels.
bool is_compiled_in(const Value& value) {
  if (!value.is_constant() || value.type() == DataType::kInt64) return false;
  return value.number == 0 || std::abs(value.number) == 1 || std::isinf(value.number);
}

// The expression of a group, with the values that its leaves and results stand for.
class Formula {
 public:
  // Empty if the group is more than one step can hold.
  static std::optional<Formula> of(Nodes group, const Links& links) {
    Formula formula;
    for (const Node* node : group) formula.compute(*node);
    std::vector<int> results;
    for (const Node* node : group) {
      const Value& value = result_of(node);
      const auto is_inside = [&](const Node* reader) {
        return std::ranges::count(group, reader) > 0;
      };
      if (value.is_virtual() && std::ranges::all_of(links.readers(value), is_inside)) continue;
      if (is_product(group.front()) && !product_can_store(value.type())) return std::nullopt;
      formula.outputs_.push_back(&value);
      results.push_back(formula.exact_.at(value.uid));
    }
    try {
      formula.expression_ = formula.builder_.finish(results);
    } catch (const Error& error) {
      if (error.status() != Status::kNotSupported) throw;
      return std::nullopt;
    }
    return formula;
  }

  const Expression& expression() const { return expression_; }
  const std::vector<const Value*>& outputs() const { return outputs_; }

  std::vector<Tensor> bind_inputs(ProgramBuilder& program, Draft& draft, int first_input,
                                  int first_scalar) const {
    for (const Value& scalar : scalars_) draft.set_scalar(first_scalar++, scalar);
    std::vector<Tensor> tensors;
    for (const Value& input : inputs_) {
      const Place place = program.read(input).with_rank(outputs_.front()->tensor.rank());
      tensors.push_back(draft.bind(first_input++, place));
    }
    return tensors;
  }

  // From output `first` on.
  std::vector<Tensor> bind_outputs(ProgramBuilder& program, Draft& draft, size_t first,
                                   int operand) const {
    std::vector<Tensor> tensors;
    for (const Value* output : std::span(outputs_).subspan(first)) {
      tensors.push_back(draft.bind(operand++, program.write(*output)));
    }
    return tensors;
  }

 private:
  static int number_in(std::vector<Value>& values, const Value& value) {
    const auto number = std::ranges::find(values, value) - values.begin();
    if (number == std::ssize(values)) values.push_back(value);
    return static_cast<int>(number);
  }

  int step_of(const Value& value) {
    if (is_compiled_in(value)) return builder_.constant(value.number, value.type());
    if (value.is_constant() || value.is_host()) {
      return builder_.scalar(number_in(scalars_, value), value.type());
    }
    if (const auto found = seen_.find(value.uid); found != seen_.end()) return found->second;
    return builder_.input(number_in(inputs_, value), value.type());
  }

  int step_of(const PointwiseNode& node) {
    const DataType type = held_type_of(node.precision);
    if (node.operation == Operator::kIndex) return builder_.index(node.axis, type);
    std::vector<int> arguments;
    for (const Value& input : node.inputs) {
      const double scale = node.scale_of(arguments.size());
      arguments.push_back(step_of(input));
      if (scale == 1) continue;
      const DataType real = compute_type_of(type);
      const int factor = step_of(constant(scale, real));
      arguments.back() = builder_.apply(Operator::kMul, real, {arguments.back(), factor});
    }
    if (node.operation == Operator::kConvert) return arguments.front();
    return builder_.apply(node.operation, type, arguments);
  }

  // A virtual 16-bit value keeps its extra bits, unless rounding is all that its node does.
  void compute(const Node& node) {
    const Value& value = result_of(&node);
    const auto* pointwise = std::get_if<PointwiseNode>(&node);
    const int step = pointwise != nullptr
                         ? step_of(*pointwise)
                         : builder_.sum(sum_type_of(inputs_of(node).front()->type()));
    const bool converts = pointwise != nullptr && pointwise->operation == Operator::kConvert;
    const bool keeps_bits = value.is_virtual() && !is_integer(value.type()) && !converts;
    exact_[value.uid] = step;
    seen_[value.uid] =
        builder_.convert(step, keeps_bits ? held_type_of(value.type()) : value.type());
  }

  ExpressionBuilder builder_;
  // By UID: a value before it is rounded to its type, and as its readers see it.
  std::map<int64_t, int> exact_, seen_;
  std::vector<Value> inputs_, scalars_;
  std::vector<const Value*> outputs_;
  Expression expression_;
};

// Binds the epilogue, and returns the place of the product's result.
Place bind_epilogue(Fusion& fusion, const Formula& formula, ProgramBuilder& program, Draft& draft) {
  const Expression& expression = formula.expression();
  if (expression.steps().size() > 1 || expression.results().size() > 1) {
    fusion.expression = expression;
  }
  fusion.inputs = formula.bind_inputs(program, draft, Fusion::kFirstInput, Fusion::kFirstScalar);
  fusion.side_outputs = formula.bind_outputs(program, draft, 1, Fusion::kFirstSideOutput);
  return program.write(*formula.outputs().front());
}

// Both products allow TF32: clients that forbid it pass over the engines that use tensor cores.
Draft draft_of(const ConvolutionNode& node, const Formula& formula, ProgramBuilder& program) {
  Draft draft;
  Convolution problem = node.problem();
  const std::array values{&node.x, &node.w, &node.y};
  const std::array tensors{&problem.x, &problem.w, &problem.y};
  const int result = problem.result_operand();
  for (int operand = 0; operand < std::ssize(values); ++operand) {
    if (operand != result) *tensors[operand] = draft.bind(operand, program.read(*values[operand]));
  }
  *tensors[result] = draft.bind(result, bind_epilogue(problem, formula, program, draft));
  problem.allows_tf32 = problem.type() == DataType::kFloat32;
  draft.step.scalars[Convolution::kAlpha] = node.alpha;
  draft.flops = problem.flops();
  draft.step.problem = std::move(problem);
  return draft;
}

Draft draft_of(const MatmulNode& node, const Formula& formula, ProgramBuilder& program) {
  Draft draft;
  const auto bind = [&](int operand, const Value& value) {
    return draft.bind(operand, program.read(value).with_rank(node.c.tensor.rank()));
  };
  Matmul problem;
  problem.a = bind(Matmul::kA, node.a);
  problem.b = bind(Matmul::kB, node.b);
  problem.row_limits = bind(Matmul::kRowLimits, node.m_override);
  problem.column_limits = bind(Matmul::kColumnLimits, node.n_override);
  problem.k_limits = bind(Matmul::kKLimits, node.k_override);
  problem.c = draft.bind(Matmul::kC, bind_epilogue(problem, formula, program, draft));
  if (problem.has_limits()) problem.padding = node.padding;
  problem.allows_tf32 = problem.type() == DataType::kFloat32;
  draft.step.scalars[Matmul::kAlpha] = 1;
  draft.flops = problem.flops();
  draft.step.problem = std::move(problem);
  return draft;
}

Draft draft_of(const Node& first, const Formula& formula, ProgramBuilder& program) {
  if (const auto* node = std::get_if<ConvolutionNode>(&first)) {
    return draft_of(*node, formula, program);
  }
  if (const auto* node = std::get_if<MatmulNode>(&first)) return draft_of(*node, formula, program);
  Draft draft;
  draft.step.problem =
      Pointwise{.expression = formula.expression(),
                .inputs = formula.bind_inputs(program, draft, Pointwise::kFirstInput, 0),
                .outputs = formula.bind_outputs(program, draft, 0, Pointwise::kFirstOutput)};
  return draft;
}

}  // namespace

bool Fuser::takes(const Node& node) {
  return std::holds_alternative<PointwiseNode>(node) || std::holds_alternative<MatmulNode>(node) ||
         std::holds_alternative<ConvolutionNode>(node);
}

void Fuser::add(const Node& node) {
  if (can_wait(node)) {
    waiting_.insert(&node);
    return;
  }
  std::vector<const Node*> nodes;
  gather(node, nodes);
  // A product's factors are all stored, so it can go first. Only the last one gets the epilogue.
  const auto pointwise = std::stable_partition(nodes.begin(), nodes.end(), is_product);
  if (!joins_group(nodes)) flush();
  for (auto next = nodes.begin(); next != nodes.end(); ++next) {
    if (next < pointwise) flush();
    group_.push_back(*next);
  }
  if (links_->reads_old_contents(node)) flush();
}

bool Fuser::can_wait(const Node& node) const {
  const Value& result = result_of(&node);
  const auto is_alike = [&](const Node* reader) {
    const auto* pointwise = std::get_if<PointwiseNode>(reader);
    return pointwise != nullptr && pointwise->y.dims() == result.dims();
  };
  return result.is_virtual() && std::ranges::all_of(links_->readers(result), is_alike) &&
         !links_->reads_old_contents(node);
}

void Fuser::gather(const Node& node, std::vector<const Node*>& nodes) {
  for (const Value* input : inputs_of(node)) {
    const Node* writer = links_->writer(*input);
    if (waiting_.erase(writer) > 0) gather(*writer, nodes);
  }
  nodes.push_back(&node);
}

// Unrelated pointwise nodes share a kernel too, since clients let one's result overwrite the
// other's input. An epilogue takes only what continues it.
bool Fuser::joins_group(Nodes nodes) const {
  if (group_.empty()) return true;
  if (result_of(nodes.back()).dims() != result_of(group_.front()).dims()) return false;
  if (!is_product(group_.front())) return true;
  return std::ranges::any_of(group_, [&](const Node* member) {
    const Nodes readers = links_->readers(result_of(member));
    return std::ranges::find_first_of(readers, nodes) != readers.end();
  });
}

// Each step takes the longest start of what is left that fits. A single node always does.
void Fuser::flush() {
  for (Nodes rest = group_; !rest.empty();) {
    size_t length = std::min<size_t>(rest.size(), Expression::kMaxSteps);
    std::optional<Formula> formula = Formula::of(rest.first(length), *links_);
    while (!formula && length > 1) formula = Formula::of(rest.first(--length), *links_);
    if (!formula) fail(Status::kInternalError, "no step gives {}", to_string(result_of(rest[0])));
    program_->add(draft_of(*rest.front(), *formula, *program_));
    program_->commit();
    rest = rest.subspan(length);
  }
  group_.clear();
}

}  // namespace glassdnn::graph
