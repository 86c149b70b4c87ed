#pragma once

#include <set>

#include "graph/graph.h"

namespace glassdnn::graph {

// Builds the graph that replaces another. Nodes may be added in any order.
class Rewriter {
 public:
  // New virtual tensors get UIDs that `original` does not use.
  explicit Rewriter(const Graph& original);

  // The type in which apply() and reduce() compute, and which their results have.
  void compute_in(DataType precision) { precision_ = precision; }

  void add(Node node) { nodes_.push_back(std::move(node)); }
  // Returns the nodes that `build` adds, and leaves them out of the graph.
  Graph aside(const std::function<void()>& build);
  Value temporary(const Tensor& layout);
  // Of the value's extents, with its axes in the same order.
  Value temporary_like(const Value& model, DataType type);

  // The result has the extents of the largest input, to which the others broadcast.
  Value apply(Operator operation, const std::vector<Value>& inputs);
  // Each element's coordinate on an axis, in int32.
  Value index(const Value& model, int axis);
  Value reduce(Reduction::Operation operation, const Value& x, const Dims& dims);
  // These two add nothing if y is absent. assign() converts and broadcasts.
  void reduce_into(const Value& y, Reduction::Operation operation, const Value& x);
  void assign(const Value& y, const Value& x);

  // These change an operand that is present and has another type to a virtual one of `type`, and
  // add the conversion before or after it.
  void convert_input(Value& input, DataType type);
  void convert_output(Value& output, DataType type);

  // In data-flow order, without the nodes that no stored tensor needs.
  Graph finish();

 private:
  Graph nodes_;
  std::set<int64_t> used_uids_;
  int64_t last_uid_ = 0;
  DataType precision_ = DataType::kFloat32;
};

// The rules that leave a graph with only such nodes as a problem takes directly.

// Only pointwise nodes, and norms that stay in one piece, can work in place.
void copy_overwritten_inputs(Node& node, Rewriter& graph);
// The type in which two factors are multiplied.
DataType factor_type(const Value& first, const Value& second, DataType precision);

// Makes softmax give zeros for a row of scores that is all -inf, as fused attention does.
Graph guard_masked_scores(Graph graph);
// Moves the sum and the ReLU next to a batch norm into its node.
Graph fold_into_batch_norms(Graph graph);
// Spells out the nodes that have no problem, and converts the types that a problem does not take.
Graph legalize(Graph graph);

// legalize()'s rules for the family of norms.
void legalize(NormNode node, Rewriter& graph);
void legalize(const StatisticsNode& node, Rewriter& graph);
void legalize(const NormFinalizeNode& node, Rewriter& graph);
void legalize(const NormWeightGradientNode& node, Rewriter& graph);

constexpr bool product_can_store(DataType type) {
  return type != DataType::kBoolean && type != DataType::kInt64;
}

// Whether the problem BatchNorm takes the node, rather than Norm.
bool is_plain_batch_norm(const NormNode& node);
// Whether one of those two takes it. Otherwise it is spelled out.
bool stays_whole(const NormNode& node);

}  // namespace glassdnn::graph
