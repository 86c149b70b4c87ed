// A training-mode norm is divided where the convolution before it can sum its own result. What is
// left is a scale and a bias, which join the next pass: the residual's, or a convolution's loads.

#include <map>

#include "graph/network/folded_norm.h"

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
    // Frozen norms come first, so that nothing parts them from their convolutions.
    for (const Layer& layer : network().layers()) {
      const auto* norm = std::get_if<BatchNormLayer>(&layer);
      if (norm != nullptr && !norm->is_training) finalize(*norm, finalizer_of(*norm));
    }
    for (const Layer& layer : network().layers()) {
      std::visit([this](const auto& typed) { add(typed); }, layer);
    }
    return graph().finish();
  }

 private:
  Value value(TensorId id) const { return id == kAbsent ? Value() : values_[id]; }

  void add(const ConvolutionLayer& layer) {
    const BatchNormLayer* norm = network().norm_after(layer);
    const bool adds_bias = layer.bias != kAbsent && norm == nullptr;
    ConvolutionNode node = node_of(layer, Pass::kForward);
    node.x = value(layer.x);
    const Fold* fold = network().fold_of(layer.y);
    if (fold != nullptr) {
      const auto [centred, scale, bias] =
          fold_forward(*this, *fold, [this](TensorId id) { return value(id); });
      node.x = centred;
      factors_[norm->y] = {scale, bias};
    }
    node.y = adds_bias ? temporary(layer.y) : value(layer.y);
    graph().add(node);
    if (adds_bias) compute(value(layer.y), kAdd, {node.y, stored(layer.bias)});
    if (norm != nullptr && fold == nullptr && fuses_totals(layer, Pass::kForward))
      add_statistics(*norm);
  }

  void add_statistics(const BatchNormLayer& layer) {
    const Value x = value(layer.x);
    NormFinalizeNode node = finalizer_of(layer);
    node.sum = wide_temporary(layer.mean);
    node.square_sum = wide_temporary(layer.mean);
    const int64_t count = x.tensor.elements() / x.dims()[1];
    node.count = constant(static_cast<double>(count), DataType::kFloat64);
    graph().add(StatisticsNode{terms_of(x), node.sum, node.square_sum});
    finalize(layer, std::move(node));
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
    node.mean = value(layer.mean);
    node.inverse_deviation = value(layer.inverse_deviation);
    node.momentum = constant(1);
    node.new_running_mean = lacks_bias ? wide_temporary(layer.batch_mean) : value(layer.batch_mean);
    node.new_running_variance = value(layer.batch_variance);
    graph().add(node);
    if (lacks_bias)
      compute(value(layer.batch_mean), kAdd, {node.new_running_mean, stored(source->bias)});
  }

  void add(const BatchNormLayer& layer) {
    if (const auto found = factors_.find(layer.y); found != factors_.end()) {
      const auto& [scale, bias] = found->second;
      const Value scaled = compute(wide_temporary(layer.y), kMul, {value(layer.x), scale});
      compute(value(layer.y), kAdd, {scaled, bias});
      return;
    }
    NormNode node = node_of(layer, NormNode::Pass::kTraining, value(layer.x));
    node.y = value(layer.y);
    add_with_statistics(layer, std::move(node));
  }

  void add(const ActivationLayer& layer) { activate(value(layer.y), layer, value(layer.x)); }

  void add(const AddLayer& layer) {
    compute(value(layer.y), kAdd, {value(layer.a), value(layer.b)});
  }

  std::vector<Value> values_;
  // By its result, the scale and bias that a norm has become.
  std::map<TensorId, std::array<Value, 2>> factors_;
};

}  // namespace

Graph forward_pass(const Network& network, const Setting& setting) {
  return Forward(network, setting).build();
}

}  // namespace glassdnn::graph::network
