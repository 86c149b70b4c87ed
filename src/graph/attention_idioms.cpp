#include "graph/attention_idioms.h"

#include <algorithm>
#include <cmath>

#include "graph/attention_flow.h"
#include "graph/links.h"
#include "graph/rewriter.h"

namespace glassdnn::graph::attention {
namespace {

constexpr int kBackwardProducts = 5;
constexpr int kQueryAxis = 2;

bool is_product(const Node& node) { return std::holds_alternative<MatmulNode>(node); }

void set_layout(int64_t uid, const Tensor& layout, Graph& graph) {
  for (Node& node : graph) {
    const Ports ports = ports_of(node);
    for (const auto& side : {ports.inputs, ports.outputs}) {
      for (Value* value : side) {
        if (value->uid == uid) value->tensor = layout;
      }
    }
  }
}

// The front end describes p' and ds' as if p and ds were row-major. Yet it gives those the axis
// order of some operand, such as the bias, and then the reshape would shuffle them.
void correct_transpositions(Graph& graph) {
  for (const Node& node : graph) {
    const auto* reshape = std::get_if<ReshapeNode>(&node);
    if (reshape == nullptr || !reshape->x.is_virtual() || !reshape->y.is_virtual()) continue;
    const Tensor &x = reshape->x.tensor, &y = reshape->y.tensor;
    if (!is_transposition(x, y) &&
        is_transposition(Tensor::channels_first(x.type(), x.dims()), y)) {
      const Dims order = axis_order(transposed(x));
      set_layout(reshape->y.uid, dense_in_order(y.type(), y.dims(), order), graph);
    }
  }
}

const ReductionNode* as_sum(const Node* node) {
  const auto* sum = std::get_if<ReductionNode>(node);
  return sum != nullptr && sum->operation == Reduction::Operation::kAdd ? sum : nullptr;
}

bool sums_each_head(const Node& node) {
  const ReductionNode* sum = as_sum(&node);
  return sum != nullptr && sum->x.tensor.rank() == 4 && sum->x.dims()[3] == 1 &&
         sum->y.dims() == Dims{1, sum->x.dims()[1], 1, 1};
}

// The stats, if `terms` is exp(sink - stats) * the sum over each row of d_o * o. Otherwise null.
const Value* stats_in(const Value& terms, const Links& links) {
  const auto made_by = [&](const Value& value, Operator operation) {
    const PointwiseNode* node = links.pointwise_writer(value);
    const bool fits =
        node != nullptr && node->operation == operation && node->scales == std::array{1.0, 1.0};
    return fits ? node : nullptr;
  };
  const PointwiseNode* product = made_by(terms, Operator::kMul);
  if (product == nullptr) return nullptr;
  for (const int side : {0, 1}) {
    const PointwiseNode* power = made_by(product->inputs[side], Operator::kExp);
    const ReductionNode* delta = as_sum(links.writer(product->inputs[1 - side]));
    if (power == nullptr || delta == nullptr || !made_by(delta->x, Operator::kMul)) continue;
    const PointwiseNode* difference = made_by(power->inputs[0], Operator::kSub);
    if (difference != nullptr && difference->inputs[0].dims() == Dims{1, terms.dims()[1], 1, 1} &&
        difference->inputs[1].dims() == terms.dims()) {
      return &difference->inputs[1];
    }
  }
  return nullptr;
}

// The front end spells a sink's gradient without its minus sign.
Graph correct_sink_gradient(Graph graph) {
  if (std::ranges::none_of(graph, sums_each_head)) return graph;
  // The first product is q k' or d_o v', and so has a row for each query.
  const Value& lengths = std::get<MatmulNode>(*std::ranges::find_if(graph, is_product)).m_override;
  const Links links(graph);
  Rewriter corrected(graph);
  for (Node node : graph) {
    if (sums_each_head(node)) {
      Value& terms = std::get<ReductionNode>(node).x;
      if (const Value* stats = stats_in(terms, links)) {
        terms = sink_gradient_terms(terms, *stats, lengths, corrected);
      }
    }
    corrected.add(std::move(node));
  }
  return corrected.finish();
}

}  // namespace

Value sink_gradient_terms(const Value& terms, const Value& stats, const Value& lengths,
                          Rewriter& graph) {
  graph.compute_in(compute_type_of(stats.type()));
  const Value negated = graph.apply(Operator::kNeg, {terms});
  Value counts = graph.apply(Operator::kNotEqual, {stats, constant(-HUGE_VAL)});
  if (lengths.present()) {
    const Value query = graph.index(terms, kQueryAxis);
    counts = graph.apply(Operator::kAnd, {counts, graph.apply(Operator::kLess, {query, lengths})});
  }
  return graph.apply(Operator::kSelect, {negated, constant(0), counts});
}

bool takes_misdescribed_maxima(const Node& node) {
  const auto* larger = std::get_if<PointwiseNode>(&node);
  if (larger == nullptr || larger->inputs.size() != 2 ||
      (larger->operation != Operator::kMax && larger->operation != Operator::kMaxNan)) {
    return false;
  }
  const Dims& scores = larger->inputs[0].dims();
  return larger->inputs[0].is_virtual() && scores.size() == 4 && scores[3] > 1 &&
         larger->y.dims() == Dims{scores[0], scores[1], scores[2], 1};
}

void correct_maxima(Graph& graph) {
  for (const Node& node : graph) {
    if (!takes_misdescribed_maxima(node)) continue;
    const auto& larger = std::get<PointwiseNode>(node);
    const Value maxima = larger.inputs[0];
    const auto gives_them = [&](const Node& each) {
      const auto* reduction = std::get_if<ReductionNode>(&each);
      return reduction != nullptr && reduction->operation == Reduction::Operation::kMax &&
             reduction->y == maxima && reduction->x.dims() == maxima.dims();
    };
    if (std::ranges::none_of(graph, gives_them)) continue;
    set_layout(maxima.uid, Tensor::channels_first(maxima.type(), larger.y.dims()), graph);
  }
}

Graph correct_backward_pass(Graph graph) {
  if (count_of<MatmulNode>(graph) < kBackwardProducts) return graph;
  correct_transpositions(graph);
  return correct_sink_gradient(std::move(graph));
}

}  // namespace glassdnn::graph::attention
