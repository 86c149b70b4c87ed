#include "graph/network/pass_builder.h"

#include <cmath>

#include "base/error.h"
#include "graph/lowering.h"
#include "plan/selection.h"
#include "problem/broadcast.h"
#include "problem/pooling.h"

namespace glassdnn::graph::network {

using enum Operator;

namespace {

// The roundings of a network's first narrow layers dominate its gradients' errors: TF32 there
// doubles ShuffleNet's and EfficientViT's. It also gains least there, since such a layer is bound
// by memory, and needs a padded copy if its pixels are not whole vectors.
bool is_too_narrow_for_tf32(const ConvolutionLayer& layer) {
  constexpr int64_t kVector = 4, kMostWeights = 1 << 10, kMostPaddedWeights = 1 << 12;
  const int64_t inputs = layer.filter[1], outputs = layer.filter[0] / layer.groups;
  const bool needs_padding = inputs % kVector != 0 || outputs % kVector != 0;
  return layer.filter.product() / layer.groups <=
         (needs_padding ? kMostPaddedWeights : kMostWeights);
}

}  // namespace

// Pointwise nodes would broadcast what does not fit.
PassBuilder::PassBuilder(const Network& network, const Setting& setting)
    : network_(&network), setting_(setting) {
  const auto require = [&](const std::vector<TensorId>& ids, const Dims& dims) {
    for (const TensorId id : ids) {
      GLASSDNN_REQUIRE(id == kAbsent || setting.dims[id] == dims,
                       "tensor {} is {}, but its layer needs {}", id, to_string(setting.dims[id]),
                       to_string(dims));
    }
  };
  for (const auto& [added, model, form] : network.additions()) {
    const bool is_per_channel = form == Addition::Form::kPerChannel;
    require({added}, is_per_channel ? per_channel_dims(stored(model).tensor) : setting.dims[model]);
  }
  for (const Layer& layer : network.layers()) {
    const auto [sources, y, parameters, buffers, side_results] = operands_of(layer);
    const Dims channels = per_channel_dims(stored(y).tensor);
    if (const auto* convolution = std::get_if<ConvolutionLayer>(&layer)) {
      require({convolution->w}, convolution->filter);
      require({convolution->bias}, channels);
      validate(node_of(*convolution, Convolution::Pass::kForward));
      continue;
    }
    if (const auto* pooling = std::get_if<MaxPoolingLayer>(&layer)) {
      Pooling problem;
      problem.x = stored(pooling->x).tensor;
      std::tie(problem.window, problem.stride, problem.pad) =
          std::tie(pooling->window, pooling->stride, pooling->pad);
      require({y}, problem.output_dims());
      continue;
    }
    require(sources, setting.dims[y]);
    for (const auto& ids : {parameters, buffers, side_results}) require(ids, channels);
  }
}

Value PassBuilder::stored(TensorId id) const {
  if (id == kAbsent) return {};
  const DataType type = network_->declared(id).type;
  return {.uid = id,
          .tensor = Tensor::channels_last(type, setting_.dims[id]),
          .is_bits = type == DataType::kBoolean};
}

Value PassBuilder::temporary(TensorId id) {
  return id == kAbsent ? Value() : graph_.temporary(stored(id).tensor);
}

Value PassBuilder::wide_temporary(TensorId id) {
  return id == kAbsent ? Value() : wide_like(stored(id));
}

Value PassBuilder::wide_like(const Value& model) {
  return graph_.temporary_like(model, compute_type_of(model.type()));
}

Value PassBuilder::stored_gradient(TensorId id) const {
  Value value = stored(id);
  value.uid = gradient_uid(*network_, id);
  return value;
}

Value PassBuilder::place_for_gradient(TensorId id) {
  return network_->has_gradient(id) ? stored_gradient(id) : wide_temporary(id);
}

Value PassBuilder::finished(const Value& x) {
  Value view = graph_.temporary(x.tensor);
  graph_.add(ReshapeNode{x, view});
  return view;
}

Value PassBuilder::compute(const Value& y, Operator operation, const std::vector<Value>& inputs) {
  graph_.add(PointwiseNode{operation, inputs, y, compute_type_of(y.type())});
  return y;
}

Value PassBuilder::activate(const Value& y, const ActivationLayer& layer, const Value& x) {
  using enum ActivationLayer::Function;
  const auto clamp = [&](const Value& result, const Value& input, double upper) {
    return compute(result, kReluNan,
                   {input, number(0, x), number(upper, x), number(layer.slope, x)});
  };
  switch (layer.function) {
    case ActivationLayer::Function::kRelu:
    case kLeakyRelu:
      return clamp(y, x, HUGE_VAL);
    case kRelu6:
      return clamp(y, x, 6);
    case kSilu:
      return compute(y, kSwish, {x, number(1, x)});
    case ActivationLayer::Function::kGelu:
      return compute(y, Operator::kGelu, {x});
    case ActivationLayer::Function::kGeluTanh:
      return compute(y, Operator::kGeluTanh, {x});
    case kHardSwish:
      break;
  }
  const auto part = [&] { return wide_like(y); };
  const Value shifted = compute(part(), kAdd, {x, number(3, x)});
  const Value gate = compute(part(), kMul, {clamp(part(), shifted, 6), number(1.0 / 6, x)});
  return compute(y, kMul, {x, gate});
}

Value PassBuilder::normalize(const BatchNormLayer& layer, const Value& x, const Value& mean,
                             const Value& gain) {
  const Value scaled = compute(wide_like(x), kMul, {compute(wide_like(x), kSub, {x, mean}), gain});
  return compute(wide_like(x), kAdd, {scaled, stored(layer.bias)});
}

Value PassBuilder::terms_of(const Value& x) {
  const Value rounded = compute(graph_.temporary_like(x, x.type()), kConvert, {x});
  return compute(wide_like(x), kConvert, {rounded});
}

ConvolutionNode PassBuilder::node_of(const ConvolutionLayer& layer, Convolution::Pass pass) const {
  return {.pass = pass,
          .x = stored(layer.x),
          .w = stored(network_->filter_of(layer)),
          .y = stored(layer.y),
          .stride = layer.stride,
          .pad = layer.pad,
          .pad_end = layer.pad,
          .dilation = layer.dilation,
          .precision = compute_type_of(network_->declared(layer.y).type),
          .allows_tf32 = setting_.allows_tf32 &&
                         (pass != Convolution::Pass::kForward || !is_too_narrow_for_tf32(layer))};
}

bool PassBuilder::fuses_totals(const ConvolutionLayer& layer, Convolution::Pass pass) const {
  ConvolutionNode node = node_of(layer, pass);
  const Value& result = *node.ports().outputs.front();
  const Tensor total = Tensor::channels_last(node.precision, per_channel_dims(result.tensor));
  const StatisticsNode sums{
      result, {.uid = -1, .tensor = total}, {.uid = -2, .tensor = total}, node.precision};
  const Program probe = lower({node, sums});
  return !rank_candidates(probe.main_problem(), *setting_.device).front().variant.separates_totals;
}

ResampleNode PassBuilder::node_of(const MaxPoolingLayer& layer, Direction direction) {
  return {.direction = direction,
          .window = {.extent = layer.window,
                     .stride = layer.stride,
                     .pad = layer.pad,
                     .denominator = Dims::filled(layer.window.size(), 1),
                     .propagates_nan = true}};
}

Value PassBuilder::signs_of(const BatchNormLayer& layer) {
  const Value like = stored(layer.mean);
  const Value is_negative = compute(wide_like(like), kLess, {stored(layer.scale), number(0, like)});
  return compute(wide_like(like), kSelect, {number(-1, like), number(1, like), is_negative});
}

NormNode PassBuilder::node_of(const BatchNormLayer& layer, NormNode::Pass pass,
                              const Value& x) const {
  return {.mode = NormNode::Mode::kBatch,
          .pass = pass,
          .x = x,
          .scale = stored(layer.scale),
          .bias = pass == NormNode::Pass::kBackward ? Value() : stored(layer.bias),
          .epsilon = constant(layer.epsilon, DataType::kFloat64)};
}

NormFinalizeNode PassBuilder::finalizer_of(const BatchNormLayer& layer) {
  return {.is_training = layer.is_training,
          .scale = stored(layer.scale),
          .bias = stored(layer.bias),
          .epsilon = constant(layer.epsilon, DataType::kFloat64),
          .running_mean = stored(layer.running_mean),
          .running_variance = stored(layer.running_variance),
          .equivalent_scale = wide_temporary(layer.scale),
          .equivalent_bias = wide_temporary(layer.scale)};
}

}  // namespace glassdnn::graph::network
