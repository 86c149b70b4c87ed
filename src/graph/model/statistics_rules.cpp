// Reductions, norms and softmax.

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "graph/model/narrowing.h"
#include "graph/model/rule.h"

namespace glassdnn::graph::model {
namespace {

using enum Operator;
using Combine = Reduction::Operation;

constexpr double kUsualEpsilon = 1e-5F;

// With 1 from `axis` on.
Dims ones_from(const Dims& dims, int axis) {
  return joined(part_of(dims, 0, axis), Dims::filled(dims.size() - axis, 1));
}

double result_of_nothing(Combine operation) {
  if (operation == Combine::kAverage) return NAN;
  if (operation == Combine::kMin) return HUGE_VAL;
  if (operation == Combine::kMax) return -HUGE_VAL;
  return operation == Combine::kMul ? 1 : 0;
}

// Integers are reduced as fp64, which holds every int32, and such int64 as extents are.
void require_exact(const Array& x) {
  if (x.type != DataType::kInt64) return;
  const auto is_exact = [](double each) { return std::abs(each) < 0x1p53; };
  if (!x.is_known() || !std::ranges::all_of(reals_of(x), is_exact))
    fail(Status::kNotSupported, "int64 is reduced only where it is known to be below 2^53");
}

Array reduce(Combine operation, const Array& x, const Dims& dims, Builder& graph) {
  if (x.type == DataType::kBoolean)
    return graph.convert(reduce(operation, graph.convert(x, DataType::kUint8), dims, graph),
                         x.type);
  if (x.elements() == 0) return graph.expand(scalar(result_of_nothing(operation), x.type), dims);
  require_exact(x);
  Array y = graph.reduce(operation, x, dims);
  require_exact(y);
  return y;
}

template <Combine kOperation>
Arrays reduction(const Call& call, Builder& graph) {
  const Array& x = call[0];
  const std::vector<int64_t> axes = call.list(1, "axes");
  std::vector<bool> is_reduced = axis_mask(axes, x.rank());
  if (axes.empty() && call.integer("noop_with_empty_axes", 0) == 0) is_reduced.flip();
  Dims dims, kept;
  for (int axis = 0; axis < x.rank(); ++axis) {
    dims.push_back(is_reduced[axis] ? 1 : x.dims[axis]);
    if (!is_reduced[axis] || call.integer("keepdims", 1) != 0) kept.push_back(dims[axis]);
  }
  return {graph.reshape(reduce(kOperation, x, dims, graph), kept)};
}

template <Combine kOperation>
Arrays global_pool(const Call& call, Builder& graph) {
  GLASSDNN_REQUIRE(call[0].rank() >= 2, "the input has no channels");
  return {reduce(kOperation, call[0], ones_from(call[0].dims, 2), graph)};
}

Arrays batch_norm(const Call& call, Builder& graph) {
  const Array& x = call[0];
  GLASSDNN_REQUIRE(x.rank() >= 2, "the input has no channels");
  const auto [factor, term] = affine_of_batch_norm(call, x.type, graph);
  const Array scaled = graph.apply(kMul, {x, per_channel(factor, x.dims[1], x.rank(), graph)},
                                   compute_type_of(x.type));
  return {graph.apply(kAdd, {scaled, per_channel(term, x.dims[1], x.rank(), graph)}, x.type)};
}

// Over the axes from `axis` on, by the scale and the optional bias in `parameters`.
Array normalize(const Call& call, const Array& x, int axis, const Arrays& parameters,
                Builder& graph) {
  if (x.elements() == 0) return x;
  const DataType real = compute_type_of(x.type);
  NormNode node{
      .pass = NormNode::Pass::kTraining,
      .x = graph.value_of(x),
      .scale = graph.value_of(parameters[0]),
      .bias = parameters.size() > 1 ? graph.value_of(parameters[1]) : Value(),
      .epsilon = constant(call.real("epsilon", kUsualEpsilon), real),
      // It says which elements share statistics.
      .inverse_deviation = graph.temporary(Tensor::channels_first(real, ones_from(x.dims, axis))),
      .y = graph.temporary(layout_like(x, x.type, x.dims))};
  return graph.add(std::move(node), x.dims);
}

Arrays instance_norm(const Call& call, Builder& graph) {
  const Array& x = call[0];
  GLASSDNN_REQUIRE(x.rank() >= 3, "the input has no spatial axes");
  const auto parameter = [&](int input) {
    return per_channel(call[input], x.dims[1], x.rank(), graph);
  };
  return {normalize(call, x, 2, {parameter(1), parameter(2)}, graph)};
}

Arrays layer_norm(const Call& call, Builder& graph) {
  const Array& x = call[0];
  const int axis = axis_among(call.integer("axis", -1), x.rank());
  const Dims dims = x.dims.padded_to(2, 1);
  Arrays parameters;
  for (int input = 1; input <= (call.has(2) ? 2 : 1); ++input)
    parameters.push_back(graph.reshape(call[input], call[input].dims.padded_to(dims.size(), 1)));
  const Array y =
      normalize(call, graph.reshape(x, dims), axis + dims.size() - x.rank(), parameters, graph);
  if (call.layer().outputs.size() == 1) return {graph.reshape(y, x.dims)};

  // Only graphs that were exported for training ask for the statistics.
  const Array wide = graph.convert(x, DataType::kFloat32);
  const Array mean = reduce(Combine::kAverage, wide, ones_from(x.dims, axis), graph);
  const Array centred = graph.apply(kSub, {wide, mean});
  const Array variance =
      reduce(Combine::kAverage, graph.apply(kMul, {centred, centred}), mean.dims, graph);
  const Array epsilon = scalar(call.real("epsilon", kUsualEpsilon), wide.type);
  return {graph.reshape(y, x.dims), mean,
          graph.apply(kRsqrt, {graph.apply(kAdd, {variance, epsilon})})};
}

Array softmax_along(const Array& x, int axis, Builder& graph) {
  Dims order = axes_up_to(x.rank());
  std::swap(order[axis], order[x.rank() - 1]);
  const Array rows = graph.transpose(x, order);
  const SoftmaxNode node{.x = graph.value_of(rows),
                         .y = graph.temporary(layout_like(rows, x.type, rows.dims))};
  return graph.transpose(graph.add(node, rows.dims), order);
}

// Before opset 13 it spans all axes from `axis` on.
Arrays softmax(const Call& call, Builder& graph) {
  const Array& x = call[0];
  const bool is_old = call.opset() < 13;
  const int axis = axis_among(call.integer("axis", is_old ? 1 : -1), x.rank());
  if (x.elements() == 0) return {x};
  const Dims dims =
      is_old ? joined(part_of(x.dims, 0, axis), {x.dims.from(axis).product()}) : x.dims;
  return {graph.reshape(softmax_along(graph.reshape(x, dims), axis, graph), x.dims)};
}

// Our own operator, with which a model reports its Narrowing::misfits.
Arrays is_misfit(const Call& call, Builder& graph) {
  const Array& x = call[0];
  if (x.type != DataType::kFloat32 || x.elements() == 0) return {scalar(0, DataType::kBoolean)};
  const auto compare = [&](Operator comparison, const Array& left, double right) {
    return graph.apply(comparison, {left, scalar(right, x.type)});
  };
  const Array sizes = graph.apply(kAbs, {x});
  const Array finite =
      graph.apply(kSelect, {sizes, scalar(0, x.type), compare(kLess, sizes, HUGE_VAL)});
  const Array largest =
      graph.reshape(graph.reduce(Combine::kMax, finite, ones_from(x.dims, 0)), {});
  const Array is_tiny =
      graph.apply(kAnd, {compare(kGreater, largest, 0), compare(kLess, largest, kLeastFitting)});
  return {graph.apply(kOr, {is_tiny, compare(kGreater, largest, kMostFitting)})};
}

constexpr std::string_view kReducing = "axes keepdims noop_with_empty_axes";
constexpr auto kRules = std::to_array<Rule>({
    {"BatchNormalization", 9, "frrrr", "epsilon momentum training_mode=0", batch_norm},
    {"GlobalAveragePool", 1, "f", "", global_pool<Combine::kAverage>},
    {"GlobalMaxPool", 1, "f", "", global_pool<Combine::kMax>},
    {"InstanceNormalization", 6, "fff", "epsilon", instance_norm},
    {"LayerNormalization", 17, "ff|f", "axis epsilon stash_type=1", layer_norm, 3},
    {"ReduceL2", 1, "f|k", kReducing, reduction<Combine::kNorm2>},
    {"ReduceMax", 1, "t|k", kReducing, reduction<Combine::kMax>},
    {"ReduceMean", 1, "f|k", kReducing, reduction<Combine::kAverage>},
    {"ReduceMin", 1, "t|k", kReducing, reduction<Combine::kMin>},
    {"ReduceProd", 1, "n|k", kReducing, reduction<Combine::kMul>},
    {"ReduceSum", 1, "n|k", kReducing, reduction<Combine::kAdd>},
    {"Softmax", 1, "f", "axis", softmax},
    {"glassdnn.IsMisfit", 1, "t", "", is_misfit},
});

}  // namespace

Affine affine_of_batch_norm(const Call& call, DataType type, Builder& graph) {
  const DataType real = compute_type_of(type);
  const Array &scale = call[1], &bias = call[2], &mean = call[3], &variance = call[4];
  GLASSDNN_REQUIRE(
      bias.dims == scale.dims && mean.dims == scale.dims && variance.dims == scale.dims,
      "the parameters differ in their extents");
  const Array epsilon = scalar(call.real("epsilon", kUsualEpsilon), real);
  const Array deviation = graph.apply(kSqrt, {graph.apply(kAdd, {variance, epsilon}, real)});
  const Array factor = graph.apply(kDiv, {scale, deviation}, real);
  return {factor, graph.apply(kSub, {bias, graph.apply(kMul, {factor, mean})}, real)};
}

std::span<const Rule> statistics_rules() { return kRules; }

}  // namespace glassdnn::graph::model
