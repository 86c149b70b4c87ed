#include "graph/network/network.h"

#include <algorithm>

#include "base/error.h"
#include "problem/bits.h"

namespace glassdnn::graph::network {
namespace {

using Form = Addition::Form;

void require_all_or_none(bool all, std::initializer_list<TensorId> ids, std::string_view what) {
  for (const TensorId id : ids) {
    GLASSDNN_REQUIRE((id != kAbsent) == all, "{} {}", what, all ? "are needed" : "are not used");
  }
}

void check(const ConvolutionLayer& layer) {
  GLASSDNN_REQUIRE(layer.w != kAbsent && layer.filter.size() > 2 && layer.filter[0] > 0,
                   "a convolution cannot have a filter of {}", to_string(layer.filter));
  GLASSDNN_REQUIRE(layer.groups > 0 && layer.filter[0] % layer.groups == 0,
                   "{} filters cannot form {} groups", layer.filter[0], layer.groups);
}

void check(const BatchNormLayer& layer) {
  require_all_or_none(true, {layer.scale, layer.bias}, "a norm's scale and bias");
  require_all_or_none(!layer.is_training, {layer.running_mean, layer.running_variance},
                      "the running mean and variance");
  require_all_or_none(layer.is_training, {layer.mean, layer.inverse_deviation},
                      "the mean and the inverse deviation");
  require_all_or_none(layer.is_training && layer.batch_mean != kAbsent,
                      {layer.batch_mean, layer.batch_variance}, "the batch's mean and variance");
}

void check(const ActivationLayer& layer) {
  GLASSDNN_REQUIRE(layer.slope == 0 || layer.function == ActivationLayer::Function::kLeakyRelu,
                   "{} has no slope", name_of(layer.function));
}

void check(const AddLayer& /*layer*/) {}
void check(const MaxPoolingLayer& /*layer*/) {}

bool never_falls(const ActivationLayer& layer) {
  using enum ActivationLayer::Function;
  return layer.function == kRelu || layer.function == kRelu6 ||
         (layer.function == kLeakyRelu && layer.slope >= 0);
}

}  // namespace

Operands operands_of(const Layer& layer) {
  return std::visit([](const auto& typed) { return typed.operands(); }, layer);
}

Network::Network(const std::vector<Declaration>& tensors, std::vector<Layer> layers)
    : layers_(std::move(layers)) {
  if (std::ssize(layers_) > kMaxLayers || std::ssize(tensors) > kMaxTensors) {
    fail(Status::kNotSupported, "a network has at most {} layers and {} tensors, not {} and {}",
         kMaxLayers, kMaxTensors, layers_.size(), tensors.size());
  }
  for (const Declaration& declared : tensors) tensors_.push_back({declared});
  for (const Layer& layer : layers_) link(layer);
  for (TensorId id = 0; id < tensor_count(); ++id) {
    GLASSDNN_REQUIRE(!is_integer(declared(id).type), "tensor {} has an integer type", id);
    GLASSDNN_REQUIRE(!is_input(id) || !declared(id).is_output, "no layer writes output {}", id);
  }
  trace_gradients();
  for (const Layer& layer : layers_) add_companions(layer);
  for (const Layer& layer : layers_) {
    if (const auto* pooling = std::get_if<MaxPoolingLayer>(&layer))
      consider_pooling_first(*pooling);
  }
  for (const Layer& layer : layers_) {
    if (const auto* convolution = std::get_if<ConvolutionLayer>(&layer))
      consider_folding(*convolution);
  }
  for (const Layer& layer : layers_) {
    if (has_gradient(operands_of(layer).y))
      std::visit([this](const auto& typed) { save_for(typed); }, layer);
  }
}

Network::Entry& Network::entry(TensorId id) {
  GLASSDNN_REQUIRE(id >= 0 && id < tensor_count(), "a layer names tensor {}, but there are {}", id,
                   tensor_count());
  return tensors_[id];
}

void Network::link(const Layer& layer) {
  std::visit([](const auto& typed) { check(typed); }, layer);
  const auto [sources, y, parameters, buffers, side_results] = operands_of(layer);
  const auto claim = [&](TensorId id) -> Entry& {
    Entry& tensor = entry(id);
    GLASSDNN_REQUIRE(tensor.writer == nullptr && tensor.readers.empty(),
                     "tensor {} is a layer's own, but is already in use", id);
    return tensor;
  };
  for (const TensorId id : sources) {
    Entry& source = entry(id);
    const bool flows =
        source.writer != nullptr
            ? operands_of(*source.writer).y == id
            : source.readers.empty() ||
                  std::ranges::count(operands_of(*source.readers.front()).sources, id) > 0;
    GLASSDNN_REQUIRE(flows, "tensor {} is a layer's own, but is read as data", id);
    GLASSDNN_REQUIRE(source.declared.type == entry(y).declared.type,
                     "tensor {} and its layer's result differ in type", id);
    source.readers.push_back(&layer);
  }
  for (const auto& inputs : {parameters, buffers}) {
    for (const TensorId id : inputs) {
      if (id != kAbsent) claim(id).readers.push_back(&layer);
    }
  }
  claim(y).writer = &layer;
  for (const TensorId id : sources)
    entry(y).channels = std::max(entry(y).channels, entry(id).channels);
  if (const auto* convolution = std::get_if<ConvolutionLayer>(&layer))
    entry(y).channels = convolution->filter[0];
  for (const TensorId id : side_results) {
    if (id != kAbsent) claim(id).writer = &layer;
  }
}

// A gradient flows through what lies between an input that wants one and an output that brings one.
void Network::trace_gradients() {
  const auto differentiable = [](const Layer& layer) {
    auto [inputs, y, parameters, buffers, side_results] = operands_of(layer);
    std::ranges::remove_copy(parameters, std::back_inserter(inputs), kAbsent);
    return std::pair(inputs, y);
  };
  std::vector<bool> depends(tensors_.size());
  for (const Layer& layer : layers_) {
    const auto [inputs, y] = differentiable(layer);
    for (const TensorId id : inputs) {
      if (is_input(id)) depends[id] = declared(id).has_gradient;
      if (depends[id]) depends[y] = true;
    }
  }
  for (size_t index = layers_.size(); index-- > 0;) {
    const auto [inputs, y] = differentiable(layers_[index]);
    if (declared(y).is_output && declared(y).has_gradient) tensors_[y].has_gradient = depends[y];
    if (!has_gradient(y)) continue;
    for (const TensorId id : inputs) tensors_[id].has_gradient = depends[id];
  }
}

TensorId Network::add_tensor(DataType type, TensorId model, Form form, const Layer* writer) {
  additions_.push_back({tensor_count(), model, form});
  tensors_.push_back({.declared = {type}, .writer = writer});
  return tensor_count() - 1;
}

// A mask is for a residual sum's ReLU, whose slope would otherwise take a pass over the widest
// tensor of its block. Its kernel reads the residual, so the mask costs it little.
void Network::add_companions(const Layer& layer) {
  if (const auto* convolution = std::get_if<ConvolutionLayer>(&layer)) {
    const DataType type = declared(convolution->y).type;
    if (declared(convolution->w).type == type) return;
    const TensorId rounded = add_tensor(type, convolution->w, Form::kLike, &layer);
    tensors_[convolution->w].companion = rounded;
  }
  const auto* relu = std::get_if<ActivationLayer>(&layer);
  if (relu == nullptr || relu->function != ActivationLayer::Function::kRelu ||
      writer<AddLayer>(relu->x) == nullptr)
    return;
  if (const int64_t channels = tensors_[relu->y].channels;
      channels > 0 && channels % kByteBits == 0) {
    const TensorId mask = add_tensor(DataType::kBoolean, relu->y, Form::kMask, &layer);
    tensors_[relu->y].companion = mask;
  }
}

TensorId Network::filter_of(const ConvolutionLayer& layer) const {
  const TensorId rounded = tensors_[layer.w].companion;
  return rounded != kAbsent ? rounded : layer.w;
}

void Network::consider_pooling_first(const MaxPoolingLayer& layer) {
  const auto* activation = writer<ActivationLayer>(layer.x);
  if (activation == nullptr || !never_falls(*activation)) return;
  const BatchNormLayer* norm = training_norm_of(activation->x);
  if (norm == nullptr || writer<ConvolutionLayer>(norm->x) == nullptr) return;
  const std::array inner{norm->x, norm->y, activation->y};
  if (!std::ranges::all_of(inner, [this](TensorId id) { return has_one_use(id); })) return;
  const TensorId picked =
      add_tensor(declared(layer.y).type, layer.y, Form::kLike, tensors_[layer.y].writer);
  pooled_norms_[layer.y] = {norm, activation, &layer, picked};
  for (const TensorId id : inner) pooled_norms_[id] = pooled_norms_[layer.y];
}

// Folding trades five passes over y for seven over x, and some twenty small kernels. Those must be
// cheap beside a pass: their products grow with the square of x's channels. Without tensor cores
// the added GEMMs would cost more than the passes, so true fp32 is left out.
void Network::consider_folding(const ConvolutionLayer& layer) {
  constexpr int64_t kLeastExpansion = 4, kMostChannels = 256;
  const BatchNormLayer* norm = norm_after(layer);
  if (norm == nullptr) return;
  // The gradient of an activation that can fall needs its input, which a fold would have to store.
  const bool costs_memory = std::ranges::any_of(readers(norm->y), [](const Layer* reader) {
    const auto* activation = std::get_if<ActivationLayer>(reader);
    return activation != nullptr && !never_falls(*activation);
  });
  const int64_t least_bytes = int64_t{costs_memory ? 128 : 80} << 20;
  const DataType type = declared(layer.y).type;
  const int64_t outputs = layer.filter[0], inputs = layer.filter[1];
  const bool is_pointwise = layer.filter.from(2).all_equal(1) && layer.groups == 1 &&
                            layer.stride.all_equal(1) && layer.pad.all_equal(0);
  const bool gains = layer.expected_pixels >= least_bytes / (outputs * size_of(type)) &&
                     outputs >= kLeastExpansion * inputs && inputs <= kMostChannels &&
                     (type != DataType::kFloat32 || layer.expects_tf32);
  if (!is_pointwise || !gains || pooled_norm_of(layer.y) != nullptr) return;
  const auto add = [&](DataType own_type, TensorId model, Form form) {
    return add_tensor(own_type, model, form, tensors_[layer.y].writer);
  };
  const DataType wide = compute_type_of(type);
  folds_[layer.y] =
      folds_[norm->y] = {&layer, norm, add(type, layer.x, Form::kLike),
                         add(wide, layer.x, Form::kPerChannel), add(wide, layer.w, Form::kLike)};
}

const Fold* Network::fold_of(TensorId id) const {
  const auto found = folds_.find(id);
  return found == folds_.end() ? nullptr : &found->second;
}

const PooledNorm* Network::pooled_norm_of(TensorId id) const {
  const auto found = pooled_norms_.find(id);
  return found == pooled_norms_.end() ? nullptr : &found->second;
}

const BatchNormLayer* Network::repeatable_norm_of(TensorId id) const {
  return fold_of(id) == nullptr ? training_norm_of(id) : nullptr;
}

const BatchNormLayer* Network::training_norm_of(TensorId id) const {
  const auto* norm = writer<BatchNormLayer>(id);
  return norm != nullptr && norm->is_training ? norm : nullptr;
}

const BatchNormLayer* Network::norm_after(const ConvolutionLayer& convolution) const {
  if (!has_one_use(convolution.y)) return nullptr;
  return training_norm_of(operands_of(*readers(convolution.y).front()).y);
}

// Only the kernels of 16-bit layers have a prologue, and not those of narrow 1x1 layers or of wide
// groups. For others it would be one more pass.
const ActivationLayer* Network::prologue_of(const ConvolutionLayer& convolution) const {
  const auto* activation = writer<ActivationLayer>(convolution.x);
  constexpr int64_t kFewFilters = 24, kNarrowGroup = 32;
  const Dims& filter = convolution.filter;
  // As the kernel of narrow groups needs them: whole 16-byte chunks, or equal parts of one.
  const int64_t inputs = filter[1], outputs = filter[0] / convolution.groups;
  const bool has_narrow_chunks =
      inputs <= kNarrowGroup && filter[0] % 8 == 0 &&
      ((inputs % 8 == 0 && outputs % 8 == 0) || (inputs == outputs && 8 % inputs == 0));
  const bool has_kernel = convolution.groups == 1
                              ? filter[0] > kFewFilters || !filter.from(2).all_equal(1)
                              : has_narrow_chunks;
  const bool fuses = has_kernel && is_half(declared(convolution.x).type) && activation != nullptr &&
                     has_one_use(activation->y) && has_one_use(activation->x) &&
                     repeatable_norm_of(activation->x) != nullptr &&
                     fold_of(convolution.y) == nullptr;
  return fuses ? activation : nullptr;
}

// y is usually saved anyway. But a caller may overwrite an output, unless it is plain ReLU's, which
// frameworks save too.
TensorId Network::slope_source_of(const ActivationLayer& layer) const {
  if (mask_of(layer) != kAbsent) return mask_of(layer);
  const bool is_relu = layer.function == ActivationLayer::Function::kRelu;
  return is_relu || (never_falls(layer) && !declared(layer.y).is_output) ? layer.y : layer.x;
}

void Network::save(std::initializer_list<TensorId> ids) {
  for (const TensorId id : ids) tensors_[id].is_saved = true;
}

void Network::save_to_repeat(const BatchNormLayer& norm) {
  save({norm.x, norm.scale, norm.bias, norm.mean, norm.inverse_deviation});
}

void Network::save_for(const ConvolutionLayer& layer) {
  if (fold_of(layer.y) != nullptr) return;
  if (has_gradient(layer.x)) save({filter_of(layer)});
  if (!has_gradient(layer.w)) return;
  if (const ActivationLayer* prologue = prologue_of(layer)) {
    save_to_repeat(*repeatable_norm_of(prologue->x));
  } else {
    save({layer.x});
  }
}

void Network::save_for(const BatchNormLayer& layer) {
  if (const Fold* fold = fold_of(layer.y)) {
    return save({fold->centred, fold->centred_mean, fold->spread, filter_of(*fold->convolution),
                 layer.scale, layer.inverse_deviation});
  }
  if (layer.is_training) return save({layer.x, layer.scale, layer.mean, layer.inverse_deviation});
  save({layer.scale, layer.bias, layer.running_mean, layer.running_variance});
  if (has_gradient(layer.scale)) save({layer.x});
}

// A norm's gradient reads its input anyway, and the next convolution's reads the result.
void Network::save_for(const ActivationLayer& layer) {
  if (const BatchNormLayer* norm = repeatable_norm_of(layer.x)) return save_to_repeat(*norm);
  save({slope_source_of(layer)});
}

void Network::save_for(const MaxPoolingLayer& layer) {
  const PooledNorm* pooled = pooled_norm_of(layer.y);
  save({pooled != nullptr ? pooled->picked : layer.x});
}

}  // namespace glassdnn::graph::network
