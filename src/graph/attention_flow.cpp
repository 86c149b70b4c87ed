#include "graph/attention_flow.h"

namespace glassdnn::graph::attention {
namespace {

bool is_real(const auto& node) { return !is_integer(node.precision) && !is_integer(node.y.type()); }

bool ends_flow(const Node& node) {
  if (const auto* reshape = std::get_if<ReshapeNode>(&node)) return reshape->is_logical;
  return std::holds_alternative<SliceNode>(node) || std::holds_alternative<TransposeNode>(node) ||
         std::holds_alternative<RopeNode>(node) || std::holds_alternative<LengthsNode>(node) ||
         std::holds_alternative<AttentionNode>(node);
}

// The axes of extent above 1, from the outermost.
Dims significant_order(const Tensor& tensor) {
  Dims order;
  for (const int64_t axis : axis_order(tensor)) {
    if (tensor.dim(static_cast<int>(axis)) > 1) order.push_back(axis);
  }
  return order;
}

}  // namespace

Tensor transposed(const Tensor& tensor) {
  expect(tensor.rank() == 4, "a product's operand has not four axes");
  return tensor.transposed(2, 3);
}

bool is_transposition(const Tensor& x, const Tensor& y) {
  if (x.rank() != 4 || is_integer(y.type())) return false;
  const Tensor expected = transposed(x);
  return y.dims() == expected.dims() && significant_order(y) == significant_order(expected);
}

Flow::Flow(const Graph& graph, const Value* scores) : scores_(scores) {
  std::unordered_set<int64_t> read_by_any;
  for (const Node& node : graph) {
    for (const Value* input : inputs_of(node)) read_by_any.insert(input->uid);
    for (const Value* output : outputs_of(node)) {
      expect(!read_by_any.contains(output->uid), "a tensor is updated in place");
    }
    if (const auto* lengths = std::get_if<LengthsNode>(&node)) {
      totals_[lengths->y.uid] = &lengths->totals;
    }
    if (ends_flow(node)) {
      for (const Value* input : inputs_of(node)) {
        if (input->is_virtual() && writers_.contains(input->uid)) results_.push_back(input);
      }
      continue;
    }
    for (const Value* input : inputs_of(node)) read_.insert(input->uid);
    for (const Value* output : outputs_of(node)) {
      writers_[output->uid] = &node;
      if (!output->is_virtual()) results_.push_back(output);
    }
    std::visit(
        [&](const auto& each) {
          if constexpr (requires { each.precision; }) {
            computes_in_fp64_ = computes_in_fp64_ || each.precision == DataType::kFloat64;
          }
        },
        node);
  }
}

bool Flow::is_input(const Value& value) const {
  return writer(value) == nullptr && (scores_ == nullptr || value != *scores_);
}

const Value* Flow::totals_of(const Value& lengths) const {
  const auto found = totals_.find(lengths.uid);
  return lengths.is_virtual() && found != totals_.end() ? found->second : nullptr;
}

const Node* Flow::writer(const Value& value) const {
  expect(lookups_left_-- > 0, "the graph is too tangled");
  const auto found = value.is_constant() ? writers_.end() : writers_.find(value.uid);
  return found == writers_.end() ? nullptr : found->second;
}

const Value& Flow::source(const Value& value) const {
  for (const Value* next = &value;;) {
    const auto* node = std::get_if<PointwiseNode>(writer(*next));
    const bool converts = node != nullptr && node->operation == Operator::kConvert &&
                          node->scale_of(0) == 1 && is_real(*node) &&
                          !is_integer(node->inputs[0].type()) &&
                          node->inputs[0].dims() == value.dims();
    if (!converts) return *next;
    next = node->inputs.data();
  }
}

const PointwiseNode* Flow::pointwise(const Value& value) const {
  const auto* found = node<PointwiseNode>(value);
  if (found == nullptr || found->scale_of(0) != 1) return nullptr;
  return found->inputs.size() < 2 || found->scale_of(1) == 1 ? found : nullptr;
}

const PointwiseNode* Flow::real(const Value& value, Operator operation) const {
  const PointwiseNode* found = pointwise(value);
  return found != nullptr && found->operation == operation && is_real(*found) ? found : nullptr;
}

const ReductionNode* Flow::reduction(const Value& value, Reduction::Operation operation) const {
  const auto* found = node<ReductionNode>(value);
  return found != nullptr && found->operation == operation && is_real(*found) ? found : nullptr;
}

Factors Flow::factors(const Value& value) const {
  Factors factors;
  for (Values open{&value}; !open.empty();) {
    const Value& next = source(*open.back());
    open.pop_back();
    if (const PointwiseNode* product = real(next, Operator::kMul)) {
      for (const Value& input : product->inputs) open.push_back(&input);
    } else if (is_input(next) && next.tensor.elements() == 1) {
      factors.scalars.push_back(&next);
    } else {
      factors.tensors.push_back(&next);
    }
  }
  return factors;
}

Oriented Flow::oriented(const Value& value) const {
  const auto* reshape = node<ReshapeNode>(value);
  if (reshape == nullptr || !is_transposition(reshape->x.tensor, reshape->y.tensor))
    return {&source(value), false};
  const Oriented inner = oriented(reshape->x);
  return {inner.value, !inner.is_transposed};
}

}  // namespace glassdnn::graph::attention
