// Which norms go to a problem whole, and the others spelled out as reductions and pointwise nodes.

#include <algorithm>
#include <cmath>

#include "graph/links.h"
#include "graph/rewriter.h"
#include "problem/broadcast.h"

namespace glassdnn::graph {
namespace {

using enum Operator;
using Combine = Reduction::Operation;
using Pass = NormNode::Pass;

// An absent value is known too.
bool is_known_on_host(const Value& value) {
  return !value.present() ||
         ((value.is_host() || value.is_constant()) && !is_integer(value.type()));
}

// What both BatchNorm and Norm ask for.
bool suits_a_problem(const NormNode& node) {
  const auto has_integers = [](const Value* value) { return is_integer(value->type()); };
  const bool is_affine = node.pass == Pass::kInference && node.reads_statistics();
  return !is_affine && is_known_on_host(node.epsilon) && is_known_on_host(node.momentum) &&
         std::ranges::none_of(inputs_of(node), has_integers) &&
         std::ranges::none_of(outputs_of(node), has_integers);
}

bool is_plain_norm(const NormNode& node) {
  const bool has_both_gradients = node.scale_gradient.present() && node.bias_gradient.present();
  return suits_a_problem(node) && !node.new_running_mean.present() &&
         !node.new_running_variance.present() &&
         (node.mode != NormNode::Mode::kRms || !node.mean.present()) &&
         (!has_both_gradients || node.scale_gradient.dims() == node.bias_gradient.dims());
}

DataType precision_of(const Node& node) {
  const auto is_double = [](const Value* value) { return value->type() == DataType::kFloat64; };
  const bool has_doubles =
      std::ranges::any_of(outputs_of(node), is_double) || is_double(inputs_of(node).front());
  return has_doubles ? DataType::kFloat64 : DataType::kFloat32;
}

// Repeats each group's statistic for its channels, where it would not broadcast.
Value spread(const Value& statistic, const Value& x, Rewriter& graph) {
  Dims dims = statistic.dims();
  if (dims[1] == 1 || dims[1] == x.dims()[1]) return statistic;
  const auto dense = [&](const Dims& extents) {
    return graph.temporary(Tensor::channels_first(statistic.type(), extents));
  };
  const int64_t groups = dims[1], rest = dims.from(2).product();
  const Value ordered = dense(dims), split = dense({dims[0], groups, 1, rest});
  const Value repeated = dense({dims[0], groups, x.dims()[1] / groups, rest});
  dims[1] = x.dims()[1];
  Value merged = dense(dims);
  graph.assign(ordered, statistic);
  graph.add(ReshapeNode{ordered, split});
  graph.assign(repeated, split);
  graph.add(ReshapeNode{repeated, merged});
  return merged;
}

// A single number with the model's extents, so that what is computed from it joins their group.
Value repeated_like(const Value& number, const Value& model, Rewriter& graph) {
  Value repeated = graph.temporary_like(model, model.type());
  graph.assign(repeated, number);
  return repeated;
}

// `count` has the extents and the type of the statistics.
template <class Norm>
void update_running_statistics(const Norm& node, const Value& mean, const Value& variance,
                               const Value& count, Rewriter& graph) {
  const auto update = [&](const Value& updated, const Value& old, const Value& batch) {
    if (!updated.present()) return;
    if (!old.present()) return graph.assign(updated, batch);  // The momentum is 1.
    const Value momentum = repeated_like(node.momentum, batch, graph);
    const Value kept = graph.apply(kMul, {old, graph.apply(kSub, {constant(1), momentum})});
    graph.assign(updated, graph.apply(kAdd, {kept, graph.apply(kMul, {batch, momentum})}));
  };
  const Value freedom = graph.apply(kMax, {graph.apply(kSub, {count, constant(1)}), constant(1)});
  update(node.new_running_mean, node.running_mean, mean);
  update(node.new_running_variance, node.running_variance,
         graph.apply(kMul, {variance, graph.apply(kDiv, {count, freedom})}));
}

// A norm with its statistics applied, but not its scale and bias.
struct Normalized {
  Value x;
  Value inverse_deviation;  // It broadcasts to x.
};

Normalized normalize(const NormNode& node, Rewriter& graph) {
  const Dims groups = node.groups();
  const bool is_rms = node.mode == NormNode::Mode::kRms;
  const bool is_given = node.reads_statistics() && node.inverse_deviation.present();
  const Value mean = is_rms     ? constant(0)
                     : is_given ? node.mean
                                : graph.reduce(Combine::kAverage, node.x, groups);
  const Value centred = is_rms ? node.x : graph.apply(kSub, {node.x, spread(mean, node.x, graph)});
  Value inverse = node.inverse_deviation;
  if (!is_given) {
    const Value squares = graph.apply(kMul, {centred, centred});
    const Value variance = graph.reduce(Combine::kAverage, squares, groups);
    inverse = graph.apply(kRsqrt, {graph.apply(kAdd, {variance, node.epsilon})});
    graph.assign(node.mean, mean);
    graph.assign(node.inverse_deviation, inverse);
    const int64_t size = node.x.tensor.elements() / groups.product();
    const Value count = constant(static_cast<double>(size), DataType::kFloat64);
    update_running_statistics(node, mean, variance, repeated_like(count, variance, graph), graph);
  }
  inverse = spread(inverse, node.x, graph);
  return {graph.apply(kMul, {centred, inverse}), inverse};
}

void spell_out_forward(const NormNode& node, Rewriter& graph) {
  Value y = normalize(node, graph).x;
  if (node.scale.present()) y = graph.apply(kMul, {y, node.scale});
  if (node.bias.present()) y = graph.apply(kAdd, {y, node.bias});
  graph.assign(node.y, y);
}

// With g = dy * scale and n the normalized x,
//   dx = inverse_deviation * (g - average(g) - n * average(g * n)).
void spell_out_backward(const NormNode& node, Rewriter& graph) {
  const auto average = [&](const Value& terms) {
    return spread(graph.reduce(Combine::kAverage, terms, node.groups()), node.x, graph);
  };
  const auto [normal, inverse] = normalize(node, graph);
  graph.reduce_into(node.scale_gradient, Combine::kAdd, graph.apply(kMul, {node.dy, normal}));
  graph.reduce_into(node.bias_gradient, Combine::kAdd, node.dy);
  const Value scaled = node.scale.present() ? graph.apply(kMul, {node.dy, node.scale}) : node.dy;
  const Value slope = average(graph.apply(kMul, {scaled, normal}));
  Value dx = graph.apply(kSub, {scaled, graph.apply(kMul, {normal, slope})});
  if (node.mode != NormNode::Mode::kRms) dx = graph.apply(kSub, {dx, average(scaled)});
  graph.assign(node.dx, graph.apply(kMul, {dx, inverse}));
}

// Whether the node is max(x, 0) or the gradient of that, as `operations` says.
bool is_plain_relu(const PointwiseNode* node, std::initializer_list<Operator> operations) {
  if (node == nullptr || std::ranges::count(operations, node->operation) == 0) return false;
  const auto number = [](const Value& value) { return value.is_constant() ? value.number : NAN; };
  return node->scales == std::array{1.0, 1.0} &&
         std::ranges::equal(std::span(node->inputs).last(3), std::array{0.0, HUGE_VAL, 0.0}, {},
                            number);
}

bool is_like(const Value& value, const Value& model) {
  return value.type() == model.type() && value.dims() == model.dims();
}

using Folded = std::vector<const PointwiseNode*>;

// `place` is the node's own in the graph.
Folded fold_forward(NormNode& node, const Node* place, const Links& links) {
  NormNode fused = node;
  Folded folded;
  const PointwiseNode* next = links.sole_pointwise_reader(fused.y);
  if (next != nullptr && next->operation == kAdd && next->scales == std::array{1.0, 1.0}) {
    fused.addend = next->inputs[next->inputs[0] == fused.y ? 1 : 0];
    const Node* source = links.writer(fused.addend);
    if (!is_like(fused.addend, node.x) || (source != nullptr && source >= place)) return {};
    fused.y = folded.emplace_back(next)->y;
    next = links.sole_pointwise_reader(fused.y);
  }
  if (is_plain_relu(next, {kRelu, kReluNan})) {
    fused.relu = true;
    fused.propagates_nan = next->operation == kReluNan;
    fused.y = folded.emplace_back(next)->y;
  }
  if (fused.y.dims() != node.x.dims()) return {};
  node = fused;
  return folded;
}

Folded fold_backward(NormNode& node, const Links& links) {
  const PointwiseNode* relu = links.pointwise_writer(node.dy);
  if (!is_plain_relu(relu, {kReluGradient}) || links.readers(node.dy).size() > 1 ||
      !is_like(relu->inputs[0], node.x) || !is_like(relu->inputs[1], node.x)) {
    return {};
  }
  if (!node.dy.is_virtual()) node.addend_gradient = node.dy;
  node.dy = relu->inputs[0];
  node.relu_result = relu->inputs[1];
  node.relu = true;
  return {relu};
}

// BatchNorm's large tensors have one type, which must hold them all.
void convert_batch_norm(NormNode& node, Rewriter& graph) {
  const std::array inputs{&node.x, &node.addend, &node.dy, &node.relu_result};
  const std::array outputs{&node.y, &node.dx, &node.addend_gradient};
  DataType type = node.x.type();
  for (const Value* value : {&node.y, &node.dy, &node.dx, &node.addend_gradient}) {
    if (value->present() && value->type() != type && type != DataType::kFloat64) {
      type = compute_type_of(value->type());
    }
  }
  for (Value* input : inputs) graph.convert_input(*input, type);
  for (Value* output : outputs) graph.convert_output(*output, type);
}

}  // namespace

bool is_plain_batch_norm(const NormNode& node) {
  const auto is_per_channel = [&](const Value& value) {
    return value.dims() == per_channel_dims(node.x.tensor);
  };
  if (node.mode != NormNode::Mode::kBatch || !suits_a_problem(node) || node.x.tensor.rank() > 5 ||
      !is_per_channel(node.scale) || node.groups() != node.scale.dims()) {
    return false;
  }
  if (node.pass == Pass::kBackward) {
    return is_per_channel(node.scale_gradient) && is_per_channel(node.bias_gradient);
  }
  return is_per_channel(node.bias) && node.mean.present() == node.inverse_deviation.present() &&
         node.running_mean.present() == node.running_variance.present() &&
         node.new_running_mean.present() == node.new_running_variance.present();
}

bool stays_whole(const NormNode& node) { return is_plain_batch_norm(node) || is_plain_norm(node); }

Graph fold_into_batch_norms(Graph graph) {
  const auto is_candidate = [](const Node& node) {
    const auto* norm = std::get_if<NormNode>(&node);
    return norm != nullptr && is_plain_batch_norm(*norm);
  };
  if (std::ranges::none_of(graph, is_candidate)) return graph;
  Links links(graph);
  std::set<const PointwiseNode*> gone;
  for (Node& node : graph) {
    if (!is_candidate(node)) continue;
    NormNode norm = std::get<NormNode>(node);
    const Folded folded = norm.pass == Pass::kBackward ? fold_backward(norm, links)
                                                       : fold_forward(norm, &node, links);
    // Two norms may claim the same sum.
    const auto is_gone = [&](const PointwiseNode* other) { return gone.contains(other); };
    if (folded.empty() || std::ranges::any_of(folded, is_gone) || !is_plain_batch_norm(norm))
      continue;
    gone.insert(folded.begin(), folded.end());
    node = norm;
    links.note_results(node);
  }
  Graph rest;
  for (Node& node : graph) {
    if (!gone.contains(std::get_if<PointwiseNode>(&node))) rest.push_back(std::move(node));
  }
  return rest;
}

void legalize(NormNode node, Rewriter& graph) {
  if (!stays_whole(node)) {
    graph.compute_in(precision_of(node));
    return (node.pass == Pass::kBackward ? spell_out_backward : spell_out_forward)(node, graph);
  }
  if (is_plain_batch_norm(node)) convert_batch_norm(node, graph);
  graph.add(std::move(node));
}

void legalize(const StatisticsNode& node, Rewriter& graph) {
  graph.compute_in(compute_type_of(node.precision));
  const Value squares = graph.apply(kMul, {node.x, node.x});
  graph.reduce_into(node.sum, Combine::kAdd, node.x);
  graph.reduce_into(node.square_sum, Combine::kAdd, squares);
}

// In fp64, because the variance is the difference of two large numbers, and the tensors are tiny.
void legalize(const NormFinalizeNode& node, Rewriter& graph) {
  graph.compute_in(DataType::kFloat64);
  Value mean = node.running_mean, variance = node.running_variance;
  if (node.is_training) {
    mean = graph.apply(kDiv, {node.sum, node.count});
    variance = graph.apply(
        kSub, {graph.apply(kDiv, {node.square_sum, node.count}), graph.apply(kMul, {mean, mean})});
    variance = graph.apply(kMaxNan, {variance, constant(0)});
    if (node.shift.present()) mean = graph.apply(kAdd, {mean, node.shift});
    // With these first, each of two steps has four results.
    update_running_statistics(node, mean, variance, repeated_like(node.count, mean, graph), graph);
  } else {
    graph.assign(node.new_running_mean, mean);
    graph.assign(node.new_running_variance, variance);
  }
  const Value inverse = graph.apply(kRsqrt, {graph.apply(kAdd, {variance, node.epsilon})});
  const Value factor = graph.apply(kMul, {node.scale, inverse});
  graph.assign(node.equivalent_scale, factor);
  graph.assign(node.equivalent_bias,
               graph.apply(kSub, {node.bias, graph.apply(kMul, {mean, factor})}));
  graph.assign(node.mean, mean);
  graph.assign(node.inverse_deviation, inverse);
}

void legalize(const NormWeightGradientNode& node, Rewriter& graph) {
  graph.compute_in(compute_type_of(node.precision));
  const Dims& channels = node.mean.dims();
  const int64_t count = node.x.tensor.elements() / channels.product();
  const Value share = constant(-1 / static_cast<double>(count), compute_type_of(node.precision));
  const Value products = graph.apply(kMul, {node.dy, graph.apply(kSub, {node.x, node.mean})});
  const Value product_sum = graph.reduce(Combine::kAdd, products, channels);
  const Value bias_gradient = graph.reduce(Combine::kAdd, node.dy, channels);

  const Value scale_gradient = graph.apply(kMul, {product_sum, node.inverse_deviation});
  const Value dy_factor = graph.apply(kMul, {node.scale, node.inverse_deviation});
  const Value weight = graph.apply(kMul, {dy_factor, share});
  const Value x_factor =
      graph.apply(kMul, {weight, graph.apply(kMul, {scale_gradient, node.inverse_deviation})});
  graph.assign(node.scale_gradient, scale_gradient);
  graph.assign(node.bias_gradient, bias_gradient);
  graph.assign(node.dy_factor, dy_factor);
  graph.assign(node.x_factor, x_factor);
  graph.assign(node.term, graph.apply(kSub, {graph.apply(kMul, {weight, bias_gradient}),
                                             graph.apply(kMul, {x_factor, node.mean})}));
}

}  // namespace glassdnn::graph
