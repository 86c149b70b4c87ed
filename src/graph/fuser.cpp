#include "graph/fuser.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "base/error.h"
#include "graph/rewriter.h"

namespace glassdnn::graph {
namespace {

using Nodes = std::span<const Node* const>;

bool is_reduction(const Node* node) { return std::holds_alternative<ReductionNode>(*node); }

const Value& result_of(const Node* node) { return *outputs_of(*node).front(); }

// Whether the step that starts with this node can have operands of bits.
bool takes_bits(const Node* first) {
  const auto* convolution = std::get_if<ConvolutionNode>(first);
  return convolution != nullptr ? convolution->pass != Convolution::Pass::kFilterGradient
                                : !is_product(first);
}

// 6 is ReLU6's. Other numbers are run-time scalars, so that they do not multiply the kernels.
bool is_compiled_in(const Value& value) {
  if (!value.is_constant() || value.type() == DataType::kInt64) return false;
  return value.number == 0 || std::abs(value.number) == 1 || value.number == 6 ||
         std::isinf(value.number);
}

// The expression of a group, with the values that its leaves and results stand for.
class Formula {
 public:
  // Empty if the group is more than one step can hold. `first_input` may be absent.
  static std::optional<Formula> of(Nodes group, const Links& links, const Value& first_input = {},
                                   const Expression::Limits& limits = {}) {
    Formula formula;
    formula.takes_bits_ = !first_input.present() && takes_bits(group.front());
    if (first_input.present()) formula.inputs_.push_back(first_input);
    std::vector<int> results;
    for (const Node* node : group) {
      if (is_reduction(node)) continue;
      formula.compute(*node);
      const Value& value = result_of(node);
      const auto is_inside = [&](const Node* reader) {
        return std::ranges::count(group, reader) > 0;
      };
      if (value.is_virtual() && std::ranges::all_of(links.readers(value), is_inside)) continue;
      const bool is_side_bits = !results.empty() && formula.binds_bits(value);
      if (is_product(group.front()) && !product_can_store(value.type()) && !is_side_bits)
        return std::nullopt;
      formula.outputs_.push_back(&value);
      results.push_back(formula.exact_.at(value.uid));
    }
    for (const Node* node : group) {
      const auto* total = std::get_if<ReductionNode>(node);
      if (total == nullptr) continue;
      if (!is_product(group.front()) || results.empty()) return std::nullopt;
      formula.outputs_.push_back(&total->y);
      results.push_back(formula.seen_.at(total->x.uid));
    }
    try {
      formula.expression_ = formula.builder_.finish(results, limits);
    } catch (const Error& error) {
      if (error.status() != Status::kNotSupported) throw;
      return std::nullopt;
    }
    return formula;
  }

  // The group as the prologue that gives `factor`, if it makes that alone, from a client's tensor
  // of the same layout.
  static std::optional<Formula> of_prologue(Nodes group, const Links& links, const Value& factor) {
    if (group.empty() || is_product(group.front()) || !factor.is_virtual() ||
        links.readers(factor).size() != 1)
      return std::nullopt;
    const std::optional<Formula> plain = of(group, links);
    if (!plain || plain->outputs_.size() != 1 || plain->outputs_[0]->uid != factor.uid ||
        plain->expression_.uses_coordinates())
      return std::nullopt;
    const Tensor layout = dense_in_order(factor.type(), factor.dims(), axis_order(factor.tensor));
    const auto source = std::ranges::find_if(plain->inputs_, [&](const Value& input) {
      return is_plain(input) && input.tensor == layout;
    });
    if (source == plain->inputs_.end()) return std::nullopt;
    return of(group, links, *source, Fusion::kPrologueLimits);
  }

  const Expression& expression() const { return expression_; }
  const std::vector<const Value*>& outputs() const { return outputs_; }

  const Value& first_input() const { return inputs_.front(); }

  // From input `first` on.
  std::vector<Tensor> bind_inputs(ProgramBuilder& program, Draft& draft, int first_input,
                                  int first_scalar, size_t first = 0) const {
    for (const Value& scalar : scalars_) draft.set_scalar(first_scalar++, scalar);
    std::vector<Tensor> tensors;
    for (const Value& input : std::span(inputs_).subspan(first)) {
      const int rank = outputs_.front()->tensor.rank();
      const Place place = binds_bits(input) && input.tensor.rank() == rank
                              ? bits_of(input)
                              : program.read(input).with_rank(rank);
      tensors.push_back(draft.bind(first_input++, place));
    }
    return tensors;
  }

  // From output `first` on.
  std::vector<Tensor> bind_outputs(ProgramBuilder& program, Draft& draft, size_t first,
                                   int operand) const {
    std::vector<Tensor> tensors;
    for (const Value* output : std::span(outputs_).subspan(first)) {
      const bool is_bits = binds_bits(*output);
      tensors.push_back(
          draft.bind(operand++, is_bits ? program.write_bits(*output) : program.write(*output)));
    }
    return tensors;
  }

 private:
  // Other bits go through a copy as bytes.
  bool binds_bits(const Value& value) const { return takes_bits_ && has_whole_bytes(value); }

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
  bool takes_bits_ = false;
};

// The one that a prologue may give.
const Value& first_factor_of(const Node& product) {
  const auto* convolution = std::get_if<ConvolutionNode>(&product);
  if (convolution == nullptr) return std::get<MatmulNode>(product).a;
  return convolution->problem().first_factor() == Convolution::kX ? convolution->x : convolution->y;
}

// A product's own expressions.
struct Formulas {
  const Formula& epilogue;
  std::optional<Formula> prologue;
};

// Binds the prologue, and returns what the problem then reads in the first factor's place.
const Value& bind_prologue(Fusion& fusion, const Formula& prologue, ProgramBuilder& program,
                           Draft& draft) {
  fusion.prologue = prologue.expression();
  fusion.prologue_inputs = prologue.bind_inputs(program, draft, Fusion::kFirstPrologueInput,
                                                Fusion::kFirstPrologueScalar, 1);
  return prologue.first_input();
}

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

Draft draft_of(const ConvolutionNode& node, const Formulas& formulas, ProgramBuilder& program) {
  Draft draft;
  Convolution problem = node.problem();
  std::array values{&node.x, &node.w, &node.y};
  if (formulas.prologue)
    values[problem.first_factor()] = &bind_prologue(problem, *formulas.prologue, program, draft);
  const std::array tensors{&problem.x, &problem.w, &problem.y};
  const int result = problem.result_operand();
  for (int operand = 0; operand < std::ssize(values); ++operand) {
    if (operand != result) *tensors[operand] = draft.bind(operand, program.read(*values[operand]));
  }
  *tensors[result] = draft.bind(result, bind_epilogue(problem, formulas.epilogue, program, draft));
  problem.allows_tf32 = node.allows_tf32 && problem.type() == DataType::kFloat32;
  draft.step.scalars[Convolution::kAlpha] = node.alpha;
  draft.flops = problem.flops();
  draft.step.problem = std::move(problem);
  return draft;
}

Draft draft_of(const MatmulNode& node, const Formulas& formulas, ProgramBuilder& program) {
  Draft draft;
  const auto bind = [&](int operand, const Value& value) {
    return draft.bind(operand, program.read(value).with_rank(node.c.tensor.rank()));
  };
  Matmul problem;
  problem.a =
      bind(Matmul::kA,
           formulas.prologue ? bind_prologue(problem, *formulas.prologue, program, draft) : node.a);
  for (Tensor& input : problem.prologue_inputs)
    input = Place{input, {}}.with_rank(problem.a.rank()).tensor;
  problem.b = bind(Matmul::kB, node.b);
  problem.row_limits = bind(Matmul::kRowLimits, node.m_override);
  problem.column_limits = bind(Matmul::kColumnLimits, node.n_override);
  problem.k_limits = bind(Matmul::kKLimits, node.k_override);
  problem.c = draft.bind(Matmul::kC, bind_epilogue(problem, formulas.epilogue, program, draft));
  if (problem.has_limits()) problem.padding = node.padding;
  problem.allows_tf32 = problem.type() == DataType::kFloat32;
  draft.step.scalars[Matmul::kAlpha] = 1;
  draft.flops = problem.flops();
  draft.step.problem = std::move(problem);
  return draft;
}

Draft draft_of(const Node& first, const Formulas& formulas, ProgramBuilder& program) {
  if (const auto* node = std::get_if<ConvolutionNode>(&first)) {
    return draft_of(*node, formulas, program);
  }
  if (const auto* node = std::get_if<MatmulNode>(&first)) return draft_of(*node, formulas, program);
  const Formula& formula = formulas.epilogue;
  Draft draft;
  draft.step.problem =
      Pointwise{.expression = formula.expression(),
                .inputs = formula.bind_inputs(program, draft, Pointwise::kFirstInput, 0),
                .outputs = formula.bind_outputs(program, draft, 0, Pointwise::kFirstOutput)};
  return draft;
}

// An axis that is reduced in groups becomes two: the groups, and their members.
void add_reduction(const ReductionNode& node, ProgramBuilder& program) {
  const Place x = program.read(node.x), y = program.write(node.y);
  Dims x_dims, x_strides, y_dims, y_strides;
  const auto add_axis = [&](int64_t x_extent, int64_t x_stride, int64_t y_extent,
                            int64_t y_stride) {
    x_dims.push_back(x_extent);
    x_strides.push_back(x_stride);
    y_dims.push_back(y_extent);
    y_strides.push_back(y_stride);
  };
  for (int axis = 0; axis < x.tensor.rank(); ++axis) {
    const int64_t groups = y.tensor.dim(axis), members = x.tensor.dim(axis) / groups;
    const int64_t stride = x.tensor.stride(axis);
    if (groups > 1 || members == 1)
      add_axis(groups, stride * members, groups, y.tensor.stride(axis));
    if (members > 1) add_axis(members, stride, 1, 0);
  }
  Draft draft;
  draft.step.problem = Reduction{.operation = node.operation,
                                 .x = draft.bind(Reduction::kX, x.view(x_dims, x_strides)),
                                 .y = draft.bind(Reduction::kY, y.view(y_dims, y_strides)),
                                 .propagates_nan = true};
  draft.step.scalars[Reduction::kAlpha] = 1;
  program.add(std::move(draft));
}

}  // namespace

bool is_product(const Node* node) {
  return std::holds_alternative<ConvolutionNode>(*node) ||
         std::holds_alternative<MatmulNode>(*node);
}

bool Fuser::takes(const Node& node) {
  return std::holds_alternative<PointwiseNode>(node) || is_product(&node) || is_reduction(&node);
}

void Fuser::add(const Node& node) {
  if (is_reduction(&node)) {
    const bool joins = makes_prologues_and_totals_ && is_total(node);
    if (!joins) flush();
    group_.push_back(&node);
    if (!joins) flush();
    return;
  }
  if (can_wait(node)) {
    waiting_.insert(&node);
    return;
  }
  std::vector<const Node*> nodes;
  gather(node, nodes);
  // A product's factors are all stored, so it can go first. Only the last one gets the epilogue.
  const auto pointwise = std::stable_partition(nodes.begin(), nodes.end(), is_product);
  if (pointwise == nodes.begin() && !joins_group(nodes)) flush();
  for (auto next = nodes.begin(); next != nodes.end(); ++next) {
    if (next < pointwise) flush_before(**next);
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

// A virtual 16-bit value is left out, because a device that adds it up apart would store it wider.
bool Fuser::is_total(const Node& node) const {
  const auto& [operation, x, y, precision] = std::get<ReductionNode>(node);
  if (operation != Reduction::Operation::kAdd || group_.empty() || !is_product(group_.front()) ||
      links_->reads_old_contents(node) || x.dims() == y.dims() ||
      (x.is_virtual() && is_half(x.type()))) {
    return false;
  }
  for (int axis = 0; axis < x.dims().size(); ++axis) {
    if (y.dims()[axis] != 1 && y.dims()[axis] != x.dims()[axis]) return false;
  }
  const Node* writer = links_->writer(x);
  return std::ranges::count(group_, writer) > 0 && !is_reduction(writer);
}

void Fuser::flush_before(const Node& product) {
  if (makes_prologues_and_totals_ &&
      Formula::of_prologue(group_, *links_, first_factor_of(product))) {
    prologue_ = std::exchange(group_, {});
  } else {
    flush();
  }
}

// Unrelated pointwise nodes share a kernel too, since clients let one's result overwrite the
// other's input. An epilogue takes only what continues it.
bool Fuser::joins_group(Nodes nodes) const {
  if (group_.empty()) return true;
  if (result_of(nodes.back()).dims() != result_of(group_.front()).dims()) return false;
  if (!is_product(group_.front())) return true;
  const auto is_read = [&](const Node* member) {
    const Nodes readers = links_->readers(result_of(member));
    return std::ranges::find_first_of(readers, nodes) != readers.end();
  };
  // A total is known only after the kernel. It may be summed from its stored terms then, which a
  // later result could have overwritten.
  const bool stores = !result_of(nodes.back()).is_virtual();
  const auto ends_group = [&](const Node* member) {
    const auto* total = std::get_if<ReductionNode>(member);
    return total != nullptr && (is_read(member) || (stores && !total->x.is_virtual()));
  };
  return std::ranges::any_of(group_, is_read) && std::ranges::none_of(group_, ends_group);
}

// Each step takes the longest start of what is left that fits. A single node always does.
void Fuser::flush() {
  for (Nodes rest = group_; !rest.empty();) {
    if (const auto* reduction = std::get_if<ReductionNode>(rest.front())) {
      add_reduction(*reduction, *program_);
      program_->commit();
      rest = rest.subspan(1);
      continue;
    }
    size_t length = std::min<size_t>(rest.size(), Expression::kMaxSteps);
    std::optional<Formula> formula = Formula::of(rest.first(length), *links_);
    while (!formula && length > 1) formula = Formula::of(rest.first(--length), *links_);
    if (!formula) fail(Status::kInternalError, "no step gives {}", to_string(result_of(rest[0])));
    Formulas formulas{*formula, {}};
    if (is_product(rest.front())) {
      formulas.prologue = Formula::of_prologue(std::exchange(prologue_, {}), *links_,
                                               first_factor_of(*rest.front()));
    }
    if (formulas.prologue) {
      for (const Value* output : formula->outputs())
        program_->require_disjoint(formulas.prologue->first_input(), *output);
    }
    program_->add(draft_of(*rest.front(), formulas, *program_));
    program_->commit();
    rest = rest.subspan(length);
  }
  group_.clear();
}

}  // namespace glassdnn::graph
