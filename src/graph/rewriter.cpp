#include "graph/rewriter.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/error.h"
#include "graph/fuser.h"
#include "graph/links.h"
#include "problem/fusion.h"

namespace glassdnn::graph {
namespace {

// Whether fp32 cannot hold every value of the type.
bool is_wide(DataType type) { return size_of(type) == 8 || type == DataType::kInt32; }

// `ports` starts with the two factors.
void convert_product(const Ports& ports, DataType precision, Rewriter& graph) {
  const DataType type = factor_type(*ports.inputs[0], *ports.inputs[1], precision);
  graph.convert_input(*ports.inputs[0], type);
  graph.convert_input(*ports.inputs[1], type);
  Value& result = *ports.outputs[0];
  if (!product_can_store(result.type())) graph.convert_output(result, sum_type_of(type));
}

// Gives a node a virtual result, from which the real one becomes alpha * that + beta * itself.
void blend_afterwards(Value& result, double alpha, double beta, Rewriter& graph) {
  if (alpha == 1 && beta == 0) return;
  GLASSDNN_REQUIRE(beta == 0 || !result.is_virtual(), "beta is {}, but the result is {}", beta,
                   to_string(result));
  const DataType type = is_wide(result.type()) ? DataType::kFloat64 : DataType::kFloat32;
  const Value value = graph.temporary_like(result, type);
  graph.add(PointwiseNode{
      Operator::kAdd, {value, beta == 0 ? constant(0) : result}, result, type, {alpha, beta}});
  result = value;
}

void legalize(ConvolutionNode node, Rewriter& graph) {
  const Ports ports = node.ports();
  // An epilogue sees a sum of integers as an integer, which a scaled one is not.
  const double alpha = is_integer(ports.inputs[0]->type()) ? std::exchange(node.alpha, 1) : 1;
  blend_afterwards(*ports.outputs[0], alpha, std::exchange(node.beta, 0), graph);
  convert_product(ports, node.precision, graph);
  graph.add(std::move(node));
}

void legalize(MatmulNode node, Rewriter& graph) {
  convert_product(node.ports(), node.precision, graph);
  for (Value* lengths : {&node.m_override, &node.n_override, &node.k_override}) {
    graph.convert_input(*lengths, DataType::kInt32);
  }
  graph.add(std::move(node));
}

// Drops the inputs that are never read.
void legalize(PointwiseNode node, Rewriter& graph) {
  if (node.operation == Operator::kIndex) node.inputs.clear();
  for (size_t input = 0; input < node.inputs.size(); ++input) {
    if (node.scale_of(input) != 0) continue;
    node.inputs[input] = constant(0);
    node.scales[input] = 1;
  }
  graph.add(std::move(node));
}

void convert_reduction(auto& node, Rewriter& graph) {
  const bool is_double =
      is_wide(node.x.type()) || is_wide(node.y.type()) || is_wide(node.precision);
  const DataType type = is_double ? DataType::kFloat64 : DataType::kFloat32;
  if (is_double || is_integer(node.x.type())) graph.convert_input(node.x, type);
  if (is_double || is_integer(node.y.type())) graph.convert_output(node.y, type);
}

void legalize(ReductionNode node, Rewriter& graph) {
  convert_reduction(node, graph);
  graph.add(std::move(node));
}

// What combines the results of reducing equal parts.
Reduction::Operation merging(Reduction::Operation operation) {
  return operation == Reduction::Operation::kMulNoZeros ? Reduction::Operation::kMul : operation;
}

// Each row keeps its own result, in its group's entry.
void spread_over_groups(const GroupedReductionNode& node, Rewriter& graph) {
  const int64_t groups = node.y.dims()[0], entries = node.offsets.dims()[0];
  const auto list = [&](int64_t count) {
    return graph.temporary(Tensor::channels_first(DataType::kInt32, {count, 1, 1}));
  };
  const Value given = list(entries), end = list(1), bounds = list(entries + 1);
  graph.add(ReshapeNode{node.offsets, given, true});
  graph.assign(end, constant(static_cast<double>(node.x.dims()[1]), DataType::kInt32));
  graph.add(ConcatNode{{given, end}, bounds, 0});
  const Value row = graph.index(node.y, 1);
  const auto compare = [&](Operator comparison, int64_t first) {
    const Value bound = list(groups);
    graph.add(SliceNode{bounds, bound, {first, 0, 0}, {first + groups, 1, 1}, {1, 1, 1}});
    return graph.apply(comparison, {row, bound});
  };
  const Value is_member = graph.apply(
      Operator::kAnd, {compare(Operator::kGreaterEqual, 0), compare(Operator::kLess, 1)});
  const Value rows = graph.reduce(node.operation, node.x, {1, node.y.dims()[1], node.y.dims()[2]});
  const Value nothing = constant(GroupedReduction{node.operation}.of_nothing());
  graph.assign(node.y, graph.apply(Operator::kSelect, {rows, nothing, is_member}));
}

// The problem reduces the rows of each group, and keeps the columns.
void legalize(GroupedReductionNode node, Rewriter& graph) {
  convert_reduction(node, graph);
  graph.convert_input(node.offsets, DataType::kInt32);
  graph.compute_in(compute_type_of(node.x.type()));
  const Dims y = node.y.dims();
  if (y[1] > 1) return spread_over_groups(node, graph);
  if (const int64_t columns = node.x.dims()[2]; y[2] < columns) {
    const Value each =
        graph.temporary(Tensor::channels_first(compute_type_of(node.x.type()), {y[0], 1, columns}));
    graph.reduce_into(std::exchange(node.y, each), merging(node.operation), each);
  }
  graph.add(std::move(node));
}

// The conversion comes first, where it can join the group that computes x. A stored y is a copy,
// which converts by itself.
void legalize_view(auto node, Rewriter& graph) {
  if (node.y.is_virtual()) graph.convert_input(node.x, node.y.type());
  graph.add(std::move(node));
}

void legalize(ReshapeNode node, Rewriter& graph) { legalize_view(std::move(node), graph); }
void legalize(TransposeNode node, Rewriter& graph) { legalize_view(std::move(node), graph); }

// Here it comes last, since x may be far larger.
void legalize(SliceNode node, Rewriter& graph) {
  if (node.y.is_virtual()) graph.convert_output(node.y, node.x.type());
  graph.add(std::move(node));
}

void legalize(ResampleNode node, Rewriter& graph) {
  blend_afterwards(*node.ports().outputs[0], std::exchange(node.alpha, 1),
                   std::exchange(node.beta, 0), graph);
  graph.add(std::move(node));
}

void legalize(PagedLoadNode node, Rewriter& graph) {
  graph.convert_output(node.y, node.container.type());
  graph.add(std::move(node));
}

void legalize(SoftmaxNode node, Rewriter& graph) {
  if (node.x.type() != node.y.type() || is_integer(node.x.type())) {
    const bool is_double = is_wide(node.x.type()) || is_wide(node.y.type());
    const DataType type = is_double ? DataType::kFloat64 : DataType::kFloat32;
    graph.convert_input(node.x, type);
    graph.convert_output(node.y, type);
  }
  graph.add(std::move(node));
}

// A node's first input, and a product's second, give it its type and so must be tensors.
void store_constants(Node& node, Rewriter& graph) {
  if (std::holds_alternative<PointwiseNode>(node)) return;
  const Ports ports = std::visit([](auto& typed) { return typed.ports(); }, node);
  for (Value* input : std::span(ports.inputs).first(is_product(&node) ? 2 : 1)) {
    if (!input->is_constant()) continue;
    const Value number = std::exchange(*input, graph.temporary_like(*input, input->type()));
    graph.assign(*input, number);
  }
}

// Whether a value is exponentiated, perhaps after masks.
bool is_exponent(const Value& value, const Links& links) {
  return std::ranges::any_of(links.readers(value), [&](const Node* node) {
    const auto* reader = std::get_if<PointwiseNode>(node);
    if (reader == nullptr || !reader->y.is_virtual()) return false;
    return reader->operation == Operator::kExp ||
           (reader->operation == Operator::kSelect && is_exponent(reader->y, links));
  });
}

// In softmax, the input that marks a hidden score, if the node has one: the score itself where a
// row's statistic is subtracted, and from then on its exponential.
const Value* mark_of(const PointwiseNode& node, const Links& links) {
  if (node.scales != std::array{1.0, 1.0}) return nullptr;
  if (node.operation == Operator::kSub) {
    const Dims& statistic = node.inputs[1].dims();
    const bool is_per_row = statistic[statistic.size() - 1] == 1;
    return is_per_row && is_exponent(node.y, links) ? &node.inputs.front() : nullptr;
  }
  const size_t candidates = node.operation == Operator::kMul   ? 2
                            : node.operation == Operator::kDiv ? 1
                                                               : 0;
  for (const Value& input : std::span(node.inputs).first(candidates)) {
    const PointwiseNode* writer = links.pointwise_writer(input);
    if (writer != nullptr && writer->operation == Operator::kExp) return &input;
  }
  return nullptr;
}

}  // namespace

Rewriter::Rewriter(const Graph& original) {
  for (const Node& node : original) {
    for (const auto& side : {inputs_of(node), outputs_of(node)}) {
      for (const Value* value : side) {
        used_uids_.insert(value->uid);
        if (value->ragged_offsets) used_uids_.insert(value->ragged_offsets->uid);
      }
    }
  }
}

Graph Rewriter::aside(const std::function<void()>& build) {
  Graph kept = std::exchange(nodes_, {});
  build();
  return std::exchange(nodes_, std::move(kept));
}

Value Rewriter::temporary(const Tensor& layout) {
  while (used_uids_.contains(--last_uid_)) continue;
  return {.uid = last_uid_, .storage = Value::Storage::kVirtual, .tensor = layout};
}

Value Rewriter::temporary_like(const Value& model, DataType type) {
  return temporary(dense_in_order(type, model.dims(), axis_order(model.tensor)));
}

Value Rewriter::apply(Operator operation, const std::vector<Value>& inputs) {
  const auto size = [](const Value& value) {
    return std::pair(value.tensor.elements(), value.tensor.rank());
  };
  Value y = temporary_like(*std::ranges::max_element(inputs, {}, size), precision_);
  add(PointwiseNode{operation, inputs, y, precision_});
  return y;
}

Value Rewriter::index(const Value& model, int axis) {
  Value y = temporary_like(model, DataType::kInt32);
  add(PointwiseNode{
      .operation = Operator::kIndex, .y = y, .precision = DataType::kInt32, .axis = axis});
  return y;
}

Value Rewriter::reduce(Reduction::Operation operation, const Value& x, const Dims& dims) {
  Value y = temporary(dense_in_order(precision_, dims, axis_order(x.tensor)));
  reduce_into(y, operation, x);
  return y;
}

void Rewriter::reduce_into(const Value& y, Reduction::Operation operation, const Value& x) {
  if (y.present()) legalize(ReductionNode{operation, x, y, precision_}, *this);
}

void Rewriter::assign(const Value& y, const Value& x) {
  if (y.present()) add(PointwiseNode{Operator::kConvert, {x}, y, x.type()});
}

void Rewriter::convert_input(Value& input, DataType type) {
  if (!input.present() || input.type() == type) return;
  const Value given = std::exchange(input, temporary_like(input, type));
  assign(input, given);
}

void Rewriter::convert_output(Value& output, DataType type) {
  if (!output.present() || output.type() == type) return;
  const Value wanted = std::exchange(output, temporary_like(output, type));
  assign(wanted, output);
}

Graph Rewriter::finish() {
  Graph ordered = in_data_flow_order(std::move(nodes_)), kept;
  std::set<int64_t> needed;
  const auto is_needed = [&](const Value* value) {
    return !value->is_virtual() || needed.contains(value->uid);
  };
  std::ranges::reverse(ordered);
  for (Node& node : ordered) {
    if (std::ranges::none_of(outputs_of(node), is_needed)) continue;
    for (const Value* input : inputs_of(node)) needed.insert(input->uid);
    kept.push_back(std::move(node));
  }
  GLASSDNN_REQUIRE(!kept.empty(), "every result of the graph is virtual");
  std::ranges::reverse(kept);
  return kept;
}

// As in cuDNN, a virtual fp32 factor follows a 16-bit
// one. Every other choice holds both exactly.
DataType factor_type(const Value& first, const Value& second, DataType precision) {
  const DataType a = first.type(), b = second.type();
  if (a == DataType::kInt8 && b == a) return a;
  if (precision == DataType::kFloat64 || is_wide(a) || is_wide(b)) return DataType::kFloat64;
  if (is_integer(a)) return is_integer(b) ? DataType::kFloat64 : b;
  if (is_integer(b) || a == b) return a;
  if (a == DataType::kFloat32 && first.is_virtual()) return b;
  if (b == DataType::kFloat32 && second.is_virtual()) return a;
  return DataType::kFloat32;
}

void copy_overwritten_inputs(Node& node, Rewriter& graph) {
  const auto* norm = std::get_if<NormNode>(&node);
  if (std::holds_alternative<PointwiseNode>(node) || (norm != nullptr && stays_whole(*norm)))
    return;
  const Ports ports = ports_of(node);
  for (Value* input : ports.inputs) {
    if (std::ranges::count(ports.outputs, input->uid, &Value::uid) == 0) continue;
    const Value old = std::exchange(*input, graph.temporary_like(*input, input->type()));
    graph.assign(*input, old);
  }
}

// Such a row has a maximum and statistics of -inf and a sum of 0, and in padding its gradient may
// be anything. Each node that would turn those into NaN passes the mark on instead.
Graph guard_masked_scores(Graph graph) {
  if (count_of<MatmulNode>(graph) < 2) return graph;
  const Links links(graph);
  Rewriter guarded(graph);
  bool has_softmax = false;
  for (const Node& node : graph) {
    const auto* pointwise = std::get_if<PointwiseNode>(&node);
    const Value* mark = pointwise != nullptr ? mark_of(*pointwise, links) : nullptr;
    const bool subtracts = mark != nullptr && pointwise->operation == Operator::kSub;
    has_softmax |= subtracts;
    if (mark == nullptr || !has_softmax) {
      guarded.add(node);
      continue;
    }
    PointwiseNode unguarded = *pointwise;
    unguarded.y = guarded.temporary_like(pointwise->y, held_type_of(pointwise->precision));
    const Value hidden = constant(subtracts ? -HUGE_VAL : 0);
    guarded.add(
        PointwiseNode{Operator::kSelect,
                      {hidden, unguarded.y, guarded.apply(Operator::kEqual, {*mark, hidden})},
                      pointwise->y,
                      pointwise->precision});
    guarded.add(std::move(unguarded));
  }
  return guarded.finish();
}

Graph legalize(Graph graph) {
  Rewriter legal(graph);
  for (Node& node : graph) {
    store_constants(node, legal);
    copy_overwritten_inputs(node, legal);
    std::visit(
        [&](auto& typed) {
          if constexpr (requires { legalize(std::move(typed), legal); }) {
            legalize(std::move(typed), legal);
          } else {
            legal.add(std::move(typed));
          }
        },
        node);
  }
  return legal.finish();
}

}  // namespace glassdnn::graph
