// A tensor's gradient is built when a layer with parameters first needs it. So a data gradient is
// followed at once by all that its epilogue can do: add the residual's gradient, apply the
// activation's slope, repeat an activation that was not saved, and take the norm's two sums.

#include <cmath>
#include <map>
#include <ranges>
#include <utility>

#include "graph/network/folded_norm.h"
#include "problem/broadcast.h"

namespace glassdnn::graph::network {
namespace {

using enum Operator;
using Pass = Convolution::Pass;

class Backward : PassBuilder {
 public:
  Backward(const Network& network, const Setting& setting)
      : PassBuilder(network, setting), gradients_(network.tensor_count()) {}

  Graph build() {
    const std::vector<Layer>& layers = network().layers();
    // The norms' factors come first, so that nothing parts an epilogue from its data gradient.
    for (const Layer& layer : layers) {
      if (const auto* norm = std::get_if<BatchNormLayer>(&layer)) add_factors(*norm);
    }
    for (const Layer& layer : std::views::reverse(layers)) {
      if (!network().has_gradient(operands_of(layer).y)) continue;
      std::visit([this](const auto& typed) { add(typed); }, layer);
    }
    for (const Layer& layer : layers) {
      for (const TensorId id : operands_of(layer).sources) {
        if (network().is_input(id) && network().has_gradient(id) && !gradients_[id].present())
          graph().assign(stored_gradient(id), gradient(id));
      }
    }
    return graph().finish();
  }

 private:
  struct Factors {
    Value inverse_deviation;
    Value gain;  // That times the scale. Each vector costs an epilogue registers.
  };

  void add_factors(const BatchNormLayer& layer) {
    if (layer.is_training) {
      const Value inverse = stored(layer.inverse_deviation);
      factors_[layer.y] = {
          inverse, compute(wide_temporary(layer.mean), kMul, {stored(layer.scale), inverse})};
      return;
    }
    NormFinalizeNode node = finalizer_of(layer);
    node.inverse_deviation = wide_temporary(layer.scale);
    factors_[layer.y] = {node.inverse_deviation, node.equivalent_scale};
    graph().add(std::move(node));
  }

  // The first reader's term comes last, and so gets the epilogue. In a residual block that is the
  // main branch's, which is seldom strided.
  Value gradient(TensorId id) {
    Value& sum = gradients_[id];
    if (sum.present()) return sum;
    const Declaration& declared = network().declared(id);
    if (declared.is_output && declared.has_gradient) sum = stored_gradient(id);
    bool has_folded_term = false;
    for (const Layer* reader : std::views::reverse(network().readers(id))) {
      const TensorId result = operands_of(*reader).y;
      if (!network().has_gradient(result)) continue;
      // Its bare sums have another unit, and may not fit their type.
      if (has_folded_term && std::holds_alternative<ConvolutionLayer>(*reader)) sum = finished(sum);
      has_folded_term |= network().fold_of(result) != nullptr;
      const Value term = std::visit([this](const auto& typed) { return term_of(typed); }, *reader);
      sum = sum.present() ? compute(temporary(id), kAdd, {sum, term}) : term;
    }
    return sum;
  }

  // A gradient, and whether a kernel that is still open computes it and can sum it too.
  struct Summable {
    Value dy;
    bool is_fused;
  };

  Summable gradient_to_sum(TensorId id) {
    last_data_gradient_ = nullptr;
    const Value dy = gradient(id);
    return {dy, last_data_gradient_ != nullptr &&
                    fuses_totals(*last_data_gradient_, Pass::kDataGradient)};
  }

  // What each kind of layer adds to the gradient of its source.

  Value term_of(const ConvolutionLayer& layer) {
    if (const auto found = folded_.find(layer.y); found != folded_.end()) {
      last_data_gradient_ = &layer;
      return found->second.source_gradient();
    }
    ConvolutionNode node = node_of(layer, Pass::kDataGradient);
    node.y = gradient(layer.y);
    node.x = temporary(layer.x);
    graph().add(node);
    last_data_gradient_ = &layer;
    return node.x;
  }

  Value term_of(const BatchNormLayer& layer) {
    if (layer.is_training) return norm_terms_.at(layer.y);
    return compute(temporary(layer.x), kMul, {gradient(layer.y), factors_.at(layer.y).gain});
  }

  Value term_of(const AddLayer& layer) { return gradient(layer.y); }

  Value term_of(const MaxPoolingLayer& layer) { return routed(layer, layer.x, gradient(layer.y)); }

  // Each element of dy goes to its window's maximum in `source`. With `sums`, the result is that of
  // source_gradient().
  Value routed(const MaxPoolingLayer& layer, TensorId source, const Value& dy,
               const NormWeightGradientNode& sums = {}) {
    ResampleNode node = node_of(layer, Direction::kBackward);
    std::tie(node.dy_factor, node.x_factor, node.term) =
        std::tie(sums.dy_factor, sums.x_factor, sums.term);
    node.x = stored(source);
    node.dy = dy;
    node.dx = temporary(source);
    graph().add(node);
    last_data_gradient_ = nullptr;
    return node.dx;
  }

  Value term_of(const ActivationLayer& layer) {
    const Value dy = gradient(layer.y);
    return times_slope(layer, dy,
                       network().repeatable_norm_of(layer.x) != nullptr
                           ? normalized(layer.x)
                           : stored(network().slope_source_of(layer)));
  }

  // The kinks go as in PyTorch, where ReLU also passes the gradient of a NaN.
  Value times_slope(const ActivationLayer& layer, const Value& dy, const Value& x) {
    using Function = ActivationLayer::Function;
    const Value dx = graph().temporary(dy.tensor);
    const auto with = [&](Operator operation, const Value& first, double second) {
      return compute(wide_like(dx), operation, {first, number(second, dx)});
    };
    const Value zero = number(0, dx);
    switch (layer.function) {
      case Function::kRelu:
        return compute(dx, kSelect, {zero, dy, x.is_bits ? x : with(kLessEqual, x, 0)});
      case Function::kRelu6:
        return compute(dx, kReluGradient, {dy, x, zero, number(6, dx), zero});
      case Function::kLeakyRelu:
        return compute(dx, kSelect, {dy, with(kMul, dy, layer.slope), with(kGreater, x, 0)});
      case Function::kSilu:
        return compute(dx, kSwishGradient, {dy, x, number(1, dx)});
      case Function::kGelu:
        return compute(dx, kGeluGradient, {dy, x});
      case Function::kGeluTanh:
        return compute(dx, kGeluTanhGradient, {dy, x});
      case Function::kHardSwish:
        break;
    }
    const Value slope = with(kAdd, with(kMul, x, 1.0 / 3), 0.5);
    const Value middle = compute(wide_like(dx), kMul, {dy, slope});
    const Value above = compute(wide_like(dx), kSelect, {middle, dy, with(kLess, x, 3)});
    return compute(dx, kSelect, {zero, above, with(kLessEqual, x, -3)});
  }

  // A training-mode norm's result, computed again. Each use has nodes of its own, so that none of
  // them must be stored. Equal ones in one kernel are merged there.
  Value normalized(TensorId id) {
    const BatchNormLayer& layer = *network().repeatable_norm_of(id);
    return normalized_[id] =
               normalize(layer, stored(layer.x), stored(layer.mean), factors_.at(id).gain);
  }

  // The gradients of each kind of layer's parameters.

  void add(const ActivationLayer& /*layer*/) {}
  void add(const AddLayer& /*layer*/) {}
  void add(const MaxPoolingLayer& /*layer*/) {}

  void add(const ConvolutionLayer& layer) {
    if (network().has_gradient(layer.bias)) {
      if (network().norm_after(layer) != nullptr) {
        graph().assign(stored_gradient(layer.bias), constant(0));
      } else {
        graph().assign(stored_gradient(layer.bias), sums_of(layer.y));
      }
    }
    if (network().fold_of(layer.y) != nullptr) return;
    gradient(layer.y);
    if (!network().has_gradient(layer.w)) return;
    const ActivationLayer* prologue = network().prologue_of(layer);
    if (prologue == nullptr) return add_filter_gradient(layer, stored(layer.x));
    // The filter gradient of narrow groups has a prologue too.
    if (network().has_gradient(layer.x) && layer.groups == 1) {
      awaits_source_[prologue->x] = &layer;
      return;
    }
    // This ends the step that computes dy, which would otherwise take the prologue's nodes.
    gradients_[layer.y] = finished(gradient(layer.y));
    add_filter_gradient(layer, activate(temporary(layer.x), *prologue, normalized(prologue->x)));
  }

  // Of y's gradient, by channel. Both terms of a sum have the same gradient, and share this.
  Value sums_of(TensorId y) {
    const auto [dy, is_fused] = gradient_to_sum(y);
    Value& sums = sums_[dy.uid];
    if (sums.present()) return sums;
    const DataType type = compute_type_of(dy.type());
    sums = graph().temporary(Tensor::channels_last(type, per_channel_dims(dy.tensor)));
    graph().add(ReductionNode{.x = is_fused ? terms_of(dy) : dy, .y = sums, .precision = type});
    return sums;
  }

  void add_filter_gradient(const ConvolutionLayer& layer, const Value& x) {
    ConvolutionNode node = node_of(layer, Pass::kFilterGradient);
    node.x = x;
    node.y = gradient(layer.y);
    node.w = stored_gradient(layer.w);
    graph().add(std::move(node));
  }

  void add(const BatchNormLayer& layer) {
    if (const Fold* fold = network().fold_of(layer.y)) {
      const Value sums = sums_of(layer.y);
      graph().assign(place_for_gradient(layer.bias), sums);
      folded_.try_emplace(layer.x, static_cast<PassBuilder&>(*this), *fold, gradient(layer.y),
                          sums);
      return;
    }
    if (const PooledNorm* pooled = network().pooled_norm_of(layer.y)) return add(*pooled);
    if (!layer.is_training && !network().has_gradient(layer.scale)) {
      if (network().has_gradient(layer.bias))
        graph().assign(stored_gradient(layer.bias), sums_of(layer.y));
      return;
    }
    const auto [dy, is_fused] = gradient_to_sum(layer.y);
    const Value terms = is_fused ? terms_of(dy) : Value();
    const auto waiting = awaits_source_.find(layer.y);
    Value source;
    if (waiting != awaits_source_.end()) {
      const ConvolutionLayer& next = *waiting->second;
      source = activate(temporary(next.x), *network().prologue_of(next), normalized_.at(layer.y));
    }
    norm_terms_[layer.y] = is_fused ? add_divided(layer, dy, terms) : add_whole(layer, dy);
    if (source.present()) add_filter_gradient(*waiting->second, source);
  }

  // A frozen norm's parameters have the same gradients, with its running statistics.
  void set_statistics(const BatchNormLayer& layer, auto& node) {
    node.mean = stored(layer.is_training ? layer.mean : layer.running_mean);
    node.inverse_deviation = factors_.at(layer.y).inverse_deviation;
    node.scale_gradient = place_for_gradient(layer.scale);
    node.bias_gradient = place_for_gradient(layer.bias);
  }

  // These two return the gradient of a training-mode norm's source.
  Value add_whole(const BatchNormLayer& layer, const Value& dy) {
    NormNode node = node_of(layer, NormNode::Pass::kBackward, stored(layer.x));
    set_statistics(layer, node);
    node.dy = dy;
    node.dx = temporary(layer.x);
    graph().add(node);
    return node.dx;
  }

  Value add_divided(const BatchNormLayer& layer, const Value& dy, const Value& terms) {
    return source_gradient(add_sums(layer, stored(layer.x), terms), dy);
  }

  // The gradient is 0 wherever the pooling picked nothing, so the sums need only what it picked.
  void add(const PooledNorm& pooled) {
    const BatchNormLayer& layer = *pooled.norm;
    const Value picked = stored(pooled.picked), x = stored(layer.x);
    const Value above = gradient(pooled.pooling->y);
    const Value dy =
        times_slope(*pooled.activation, above,
                    normalize(layer, picked, stored(layer.mean), factors_.at(layer.y).gain));
    NormWeightGradientNode node = add_sums(layer, picked, terms_of(dy));
    if (!network().has_gradient(layer.x)) return;
    // These two are means over all of x, which is stored times the signs.
    const Value share = number(
        static_cast<double>(picked.tensor.elements()) / static_cast<double>(x.tensor.elements()),
        x);
    const Value x_factor = compute(wide_like(node.x_factor), kMul, {node.x_factor, share});
    node.x_factor = compute(wide_like(x_factor), kMul, {x_factor, signs_of(layer)});
    node.term = compute(wide_like(node.term), kMul, {node.term, share});
    norm_terms_[layer.y] = routed(*pooled.pooling, layer.x, dy, node);
  }

  // Gives the parameters' gradients, and the factors of the source's.
  NormWeightGradientNode add_sums(const BatchNormLayer& layer, const Value& x, const Value& terms) {
    NormWeightGradientNode node{.x = x,
                                .dy = terms,
                                .scale = stored(layer.scale),
                                .dy_factor = wide_temporary(layer.scale),
                                .x_factor = wide_temporary(layer.scale),
                                .term = wide_temporary(layer.scale),
                                .precision = terms.type()};
    set_statistics(layer, node);
    graph().add(node);
    node.dy_factor = factors_.at(layer.y).gain;  // With one result less, the others fit one step.
    return node;
  }

  Value source_gradient(const NormWeightGradientNode& node, const Value& dy) {
    const auto part = [&](Operator operation, const Value& first, const Value& second) {
      return compute(wide_like(dy), operation, {first, second});
    };
    const Value rest = part(kAdd, part(kMul, node.x, node.x_factor), node.term);
    return compute(graph().temporary(dy.tensor), kAdd, {part(kMul, dy, node.dy_factor), rest});
  }

  std::vector<Value> gradients_;
  const ConvolutionLayer* last_data_gradient_ = nullptr;
  std::map<int64_t, Value> sums_;  // By the gradient's UID.
  // By the convolution's result.
  std::map<TensorId, FoldedBackward> folded_;
  // These go by the norm's result.
  std::map<TensorId, Factors> factors_;
  std::map<TensorId, Value> normalized_, norm_terms_;
  // A filter gradient whose source the data gradient's epilogue is yet to compute again.
  std::map<TensorId, const ConvolutionLayer*> awaits_source_;
};

}  // namespace

Graph backward_pass(const Network& network, const Setting& setting) {
  return Backward(network, setting).build();
}

}  // namespace glassdnn::graph::network
