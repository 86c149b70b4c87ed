// The work that does not depend on the inputs' extents.

#include <algorithm>
#include <cmath>
#include <ranges>

#include "base/error.h"
#include "graph/model/compile.h"
#include "graph/model/narrowing.h"
#include "graph/model/rule.h"

namespace glassdnn::graph::model {
namespace {

class Simplifier {
 public:
  Simplifier(Model& model, Device& host) : model_(&model), uses_(model.tensor_count) {
    // Enough to convert, transpose, scale and pack every weight. Quantized ones become fp32.
    constexpr int64_t kCopies = 8, kLeastRoom = 16 << 20;
    folding_ = {&host, kLeastRoom};
    for (const auto& [id, weight] : model.weights)
      folding_.room_bytes += kCopies * weight.elements() * std::max(size_of(weight.type), 4);
  }

  void run() {
    drop_unused();
    for (Layer& layer : model_->layers) fold_constants(layer);
    drop_folded();
    std::map<TensorId, Layer*> convolutions;  // By output.
    for (Layer& layer : model_->layers) {
      if (layer.kind == "Conv") convolutions[layer.outputs[0]] = &layer;
      if (layer.kind != "BatchNormalization") continue;
      if (const auto found = convolutions.find(layer.inputs[0]); found != convolutions.end())
        fold_norm(layer, *found->second);
    }
    drop_folded();
    for (Layer& layer : model_->layers) {
      if (layer.kind == "Conv" || layer.kind == "ConvTranspose") pack_filter(layer);
    }
    if (model_->narrowing) narrow_weights(*model_->narrowing);
  }

 private:
  const Array* weight(TensorId id) const {
    const auto found = model_->weights.find(id);
    return found == model_->weights.end() ? nullptr : &found->second;
  }

  bool are_weights(std::span<const TensorId> ids) const {
    return std::ranges::all_of(ids,
                               [&](TensorId id) { return id == kAbsent || weight(id) != nullptr; });
  }

  Call call_of(const Layer& layer) const {
    std::vector<const Array*> inputs(layer.inputs.size());
    std::ranges::transform(layer.inputs, inputs.begin(), [&](TensorId id) { return weight(id); });
    return {layer, model_->opset, inputs};
  }

  void release(TensorId id) {
    if (id != kAbsent && --uses_[id] == 0) model_->weights.erase(id);
  }

  TensorId new_weight(Array array) {
    model_->weights[model_->tensor_count] = std::move(array);
    uses_.push_back(1);
    return model_->tensor_count++;
  }

  void drop_unused() {
    for (const Port& output : model_->outputs) ++uses_[output.tensor];
    const auto is_used = [&](TensorId id) { return id != kAbsent && uses_[id] > 0; };
    const auto is_unused = [&](const Layer& layer) {
      return std::ranges::none_of(layer.outputs, is_used);
    };
    for (const Layer& layer : model_->layers | std::views::reverse) {
      if (is_unused(layer)) continue;
      for (const TensorId input : layer.inputs) {
        if (input != kAbsent) ++uses_[input];
      }
    }
    std::erase_if(model_->layers, is_unused);
    std::erase_if(model_->weights, [&](const auto& entry) { return !is_used(entry.first); });
  }

  // A layer that is folded loses its outputs.
  void drop_folded() {
    std::erase_if(model_->layers, [](const Layer& layer) { return layer.outputs.empty(); });
  }

  void fold_constants(Layer& layer) {
    if (!are_weights(layer.inputs)) return;
    Builder graph(folding_);
    const Arrays outputs = outputs_of(call_of(layer), graph);
    if (!std::ranges::all_of(outputs, &Array::is_known)) return;
    for (size_t index = 0; index < layer.outputs.size(); ++index) {
      const TensorId id = layer.outputs[index];
      if (id != kAbsent && uses_[id] > 0) model_->weights[id] = outputs[index];
    }
    for (const TensorId input : layer.inputs) release(input);
    layer.outputs.clear();
  }

  // Operands that do not fit are left for the rules, whose messages name the layer.
  void fold_norm(Layer& norm, Layer& convolution) {
    const std::vector parameters(norm.inputs.begin() + 1, norm.inputs.end());
    const Call filtering = call_of(convolution), norming = call_of(norm);
    if (uses_[norm.inputs[0]] != 1 || !filtering.has(1) || filtering[1].rank() < 3 ||
        !are_weights(std::span(convolution.inputs).subspan(1))) {
      return;
    }
    const Array& w = filtering[1];
    const auto fits = [&](TensorId id) {
      return weight(id) != nullptr && weight(id)->dims == Dims{w.dims[0]} &&
             !is_integer(weight(id)->type);
    };
    if (is_integer(w.type) || w.quantized || !std::ranges::all_of(parameters, fits) ||
        (filtering.has(2) && (!fits(convolution.inputs[2]) || filtering[2].type != w.type))) {
      return;
    }
    Builder graph(folding_);
    auto [factor, term] = affine_of_batch_norm(norming, w.type, graph);
    if (filtering.has(2))
      term =
          graph.apply(Operator::kAdd, {term, graph.apply(Operator::kMul, {factor, filtering[2]})});
    const Dims column = joined({w.dims[0]}, Dims::filled(w.rank() - 1, 1));
    const Array exact =
        graph.apply(Operator::kMul, {w, graph.reshape(factor, column)}, factor.type);
    const Array scaled = graph.convert(exact, w.type), bias = graph.convert(term, w.type);
    if (!scaled.is_known() || !bias.is_known()) return;
    if ((w.type == DataType::kFloat16 || model_->narrowing) && !suits_fp16(exact, term)) return;

    for (const TensorId id : parameters) release(id);
    for (const TensorId id : std::span(convolution.inputs).subspan(1)) release(id);
    convolution.inputs = {convolution.inputs[0], new_weight(scaled), new_weight(bias)};
    convolution.outputs = std::exchange(norm.outputs, {});
  }

  // A scaled filter may pass the range of fp16, or sink among its subnormal numbers and lose its
  // bits, although no result does.
  static bool suits_fp16(const Array& filters, const Array& bias) {
    constexpr double kLeastNormal = 0x1p-14, kLargest = 65504;
    const std::vector<double> elements = reals_of(filters), terms = reals_of(bias);
    for (size_t filter = 0; filter < terms.size(); ++filter) {
      const size_t length = elements.size() / terms.size();
      double largest = 0;
      for (const double each : std::span(elements).subspan(filter * length, length))
        largest = std::max(largest, std::abs(each));
      if (largest > 0 && largest < kLeastNormal) return false;
      if (std::max(largest, std::abs(terms[filter])) > kLargest) return false;
    }
    return true;
  }

  // The packed filter is a new tensor, which only convolutions read.
  void pack_filter(Layer& layer) {
    TensorId& id = layer.inputs[1];
    if (weight(id) == nullptr || weight(id)->rank() < 3) return;
    const auto [packed, is_new] = packed_.try_emplace(id);
    if (is_new) packed->second = new_weight(Builder(folding_).channels_last(*weight(id)));
    release(std::exchange(id, packed->second));
  }

  void narrow_weights(Narrowing& narrowing) const {
    for (const auto& [id, weight] : model_->weights) {
      if (weight.type != DataType::kFloat32) continue;
      const auto [copy, is_new] = narrowing.weights.try_emplace(weight.bytes.get());
      if (is_new) copy->second = narrowed(*weight.bytes);
    }
  }

  Model* model_;
  Folding folding_;
  std::vector<int> uses_;  // By tensor.
  std::map<TensorId, TensorId> packed_;
};

}  // namespace

Model simplify(Model model, Device& host) {
  Simplifier(model, host).run();
  return model;
}

}  // namespace glassdnn::graph::model
