// A training-mode norm is divided where the convolution before it can sum its own result. What is
// left is a scale and a bias, which join the next pass: the residual's, or a convolution's loads.

#include <algorithm>
#include <map>

#include "graph/network/folded_norm.h"
#include "problem/broadcast.h"

namespace glassdnn::graph::network {
namespace {

using enum Operator;
using Pass = Convolution::Pass;

class Forward : PassBuilder {
 public:
  Forward(const Network& network, const Setting& setting) : PassBuilder(network, setting) {
    for (TensorId id = 0; id < network.tensor_count(); ++id) {
      const bool is_stored =
          network.is_input(id) || network.is_saved(id) || network.declared(id).is_output;
      values_.push_back(is_stored ? stored(id) : temporary(id));
    }
  }

  Graph build() {
    round_filters();
    // Frozen norms and signs come first, so that nothing parts them from their convolutions.
    for (const Layer& layer : network().layers()) {
      const auto* norm = std::get_if<BatchNormLayer>(&layer);
      if (norm != nullptr && !norm->is_training) finalize(*norm, finalizer_of(*norm));
      if (norm != nullptr && network().pooled_norm_of(norm->y) != nullptr)
        signs_[norm->x] = signs_of(*norm);
    }
    for (const Layer& layer : network().layers()) {
      std::visit([this](const auto& typed) { add(typed); }, layer);
    }
    return graph().finish();
  }

 private:
  Value value(TensorId id) const { return id == kAbsent ? Value() : values_[id]; }

  // Those of equal extents come together, and so share kernels.
  void round_filters() {
    std::vector<const ConvolutionLayer*> rounded;
    for (const Layer& layer : network().layers()) {
      const auto* convolution = std::get_if<ConvolutionLayer>(&layer);
      if (convolution != nullptr && network().filter_of(*convolution) != convolution->w)
        rounded.push_back(convolution);
    }
    std::ranges::stable_sort(rounded, std::ranges::lexicographical_compare,
                             &ConvolutionLayer::filter);
    for (const ConvolutionLayer* layer : rounded)
      compute(value(network().filter_of(*layer)), kConvert, {stored(layer->w)});
  }

  // With the stored x and y.
  ConvolutionNode forward_node(const ConvolutionLayer& layer) const {
    ConvolutionNode node = node_of(layer, Pass::kForward);
    node.w = value(network().filter_of(layer));
    return node;
  }

  void add(const ConvolutionLayer& layer) {
    const BatchNormLayer* norm = network().norm_after(layer);
    const bool adds_bias = layer.bias != kAbsent && norm == nullptr;
    ConvolutionNode node = forward_node(layer);
    node.x = value(layer.x);
    const bool has_signs = signs_.contains(layer.y);
    node.y = adds_bias || has_signs ? temporary(layer.y) : value(layer.y);
    Value pivot;
    if (const Fold* fold = network().fold_of(layer.y)) {
      const auto [centred, scale, bias] =
          fold_forward(*this, *fold, [this](TensorId id) { return value(id); });
      node.x = centred;
      factors_[norm->y] = {scale, bias};
    } else if (norm != nullptr && fuses_totals(layer, Pass::kForward)) {
      pivot = one_pixel_of(layer);
      if (has_signs && pivot.present())
        pivot = compute(graph().temporary(pivot.tensor), kMul, {pivot, signs_.at(layer.y)});
    }
    if (const ActivationLayer* prologue = network().prologue_of(layer))
      activate(node.x, *prologue, value(prologue->x));
    graph().add(node);
    if (adds_bias) add_bias(layer, node.y);
    if (has_signs) compute(value(layer.y), kMul, {node.y, signs_.at(layer.y)});
    if (pivot.present()) add_statistics(*norm, pivot);
  }

  // It is rounded at the result's extents, and so in the convolution's epilogue.
  void add_bias(const ConvolutionLayer& layer, const Value& sums) {
    Value bias = stored(layer.bias);
    if (bias.type() != sums.type()) bias = compute(temporary(layer.y), kConvert, {bias});
    compute(value(layer.y), kAdd, {sums, bias});
  }

  // The result for the middle of the first image, or nothing if the filter does not fit in there.
  Value one_pixel_of(const ConvolutionLayer& layer) {
    ConvolutionNode node = forward_node(layer);
    const Dims& images = node.x.dims();
    SliceNode window{.start = {0, 0}, .limit = {1, images[1]}, .step = {1, 1}};
    for (int axis = 2; axis < images.size(); ++axis) {
      const int64_t step = layer.dilation[axis - 2], span = (layer.filter[axis] - 1) * step + 1;
      if (span > images[axis]) return {};
      window.start.push_back((images[axis] - span) / 2);
      window.limit.push_back(window.start[axis] + span);
      window.step.push_back(step);
    }
    node.x = part_of(layer, window);
    node.y =
        graph().temporary(Tensor::channels_last(node.y.type(), per_channel_dims(node.y.tensor)));
    node.stride = node.dilation = Dims::filled(images.size() - 2, 1);
    node.pad = node.pad_end = Dims::filled(images.size() - 2, 0);
    graph().add(node);
    return node.y;
  }

  // Of the convolution's source. A prologue is applied to this part alone, so that its result need
  // not be stored.
  Value part_of(const ConvolutionLayer& layer, SliceNode window) {
    const ActivationLayer* prologue = network().prologue_of(layer);
    const BatchNormLayer* norm = prologue != nullptr && factors_.contains(prologue->x)
                                     ? network().training_norm_of(prologue->x)
                                     : nullptr;
    const Tensor layout = Tensor::channels_last(value(layer.x).type(), window.result_dims());
    window.x = value(norm != nullptr ? norm->x : layer.x);
    window.y = graph().temporary(layout);
    graph().add(window);
    if (norm == nullptr) return window.y;
    const Value normal = apply_factors(graph().temporary(layout), *norm, window.y);
    return activate(graph().temporary(layout), *prologue, normal);
  }

  // Plain sums would lose the variance of a channel with a large mean. These go by a pivot, which
  // is one of the channel's own values.
  void add_statistics(const BatchNormLayer& layer, const Value& pivot) {
    const Value x = value(layer.x);
    NormFinalizeNode node = finalizer_of(layer);
    node.sum = wide_temporary(layer.mean);
    node.square_sum = wide_temporary(layer.mean);
    node.shift = pivot;
    const int64_t count = x.tensor.elements() / x.dims()[1];
    node.count = constant(static_cast<double>(count), DataType::kFloat64);
    const Value terms = compute(wide_temporary(layer.x), kSub, {terms_of(x), pivot});
    graph().add(StatisticsNode{terms, node.sum, node.square_sum, terms.type()});
    finalize(layer, std::move(node));
  }

  Value apply_factors(const Value& y, const BatchNormLayer& layer, const Value& x) {
    const auto& [scale, bias] = factors_.at(layer.y);
    const Value scaled = wide_like(y);
    return compute(y, kAdd, {compute(scaled, kMul, {x, scale}), bias});
  }

  void finalize(const BatchNormLayer& layer, NormFinalizeNode node) {
    factors_[layer.y] = {node.equivalent_scale, node.equivalent_bias};
    add_with_statistics(layer, std::move(node));
  }

  // A convolution leaves out the bias that its norm would cancel. Only the batch's mean shows it.
  void add_with_statistics(const BatchNormLayer& layer, auto node) {
    const auto* source = network().writer<ConvolutionLayer>(layer.x);
    const bool lacks_bias = layer.batch_mean != kAbsent && source != nullptr &&
                            source->bias != kAbsent && network().norm_after(*source) != nullptr;
    const auto signs = signs_.find(layer.x);
    const bool has_signs = signs != signs_.end();
    const Value mean = has_signs ? wide_temporary(layer.mean) : value(layer.mean);
    const bool is_amended = lacks_bias || has_signs;
    node.mean = mean;
    node.inverse_deviation = value(layer.inverse_deviation);
    node.momentum = constant(1);
    node.new_running_mean = is_amended ? wide_temporary(layer.batch_mean) : value(layer.batch_mean);
    node.new_running_variance = value(layer.batch_variance);
    graph().add(node);
    if (has_signs) compute(value(layer.mean), kMul, {mean, signs->second});
    if (is_amended && layer.batch_mean != kAbsent) {
      compute(value(layer.batch_mean), kAdd,
              {value(layer.mean), lacks_bias ? stored(source->bias) : number(0, mean)});
    }
  }

  void add(const BatchNormLayer& layer) {
    if (factors_.contains(layer.y)) {
      if (signs_.contains(layer.x)) return;
      apply_factors(value(layer.y), layer, value(layer.x));
      return;
    }
    NormNode node = node_of(layer, NormNode::Pass::kTraining, value(layer.x));
    node.y = value(layer.y);
    add_with_statistics(layer, std::move(node));
  }

  // A prologue must come right before its convolution, which adds it.
  void add(const ActivationLayer& layer) {
    if (network().pooled_norm_of(layer.y) != nullptr) return;
    const std::vector<const Layer*>& readers = network().readers(layer.y);
    const auto* next = readers.empty() ? nullptr : std::get_if<ConvolutionLayer>(readers.front());
    if (next == nullptr || network().prologue_of(*next) == nullptr)
      activate(value(layer.y), layer, value(layer.x));
    if (const TensorId mask = network().mask_of(layer);
        mask != kAbsent && network().is_saved(mask)) {
      const Value y = value(layer.y);
      graph().add(
          PointwiseNode{kLessEqual, {y, number(0, y)}, value(mask), compute_type_of(y.type())});
    }
  }

  void add(const AddLayer& layer) {
    compute(value(layer.y), kAdd, {value(layer.a), value(layer.b)});
  }

  void add(const MaxPoolingLayer& layer) {
    const PooledNorm* pooled = network().pooled_norm_of(layer.y);
    ResampleNode node = node_of(layer, Direction::kForward);
    node.x = value(pooled != nullptr ? pooled->norm->x : layer.x);
    node.y = pooled != nullptr ? temporary(layer.y) : value(layer.y);
    graph().add(node);
    if (pooled == nullptr) return;
    const BatchNormLayer& norm = *pooled->norm;
    const Value gain = compute(wide_temporary(norm.mean), kMul,
                               {stored(norm.scale), value(norm.inverse_deviation)});
    const Value picked = compute(value(pooled->picked), kMul, {node.y, signs_.at(norm.x)});
    activate(value(layer.y), *pooled->activation, normalize(norm, picked, value(norm.mean), gain));
  }

  std::vector<Value> values_;
  // By the source of a pooled norm.
  std::map<TensorId, Value> signs_;
  // By its result, the scale and bias that a norm has become.
  std::map<TensorId, std::array<Value, 2>> factors_;
};

}  // namespace

Graph forward_pass(const Network& network, const Setting& setting) {
  return Forward(network, setting).build();
}

}  // namespace glassdnn::graph::network
