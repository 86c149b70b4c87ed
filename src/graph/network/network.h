// A framework's layers, before their extents are known. passes.h turns them into graphs.
#pragma once

#include <map>
#include <variant>
#include <vector>

#include "base/data_type.h"
#include "base/dims.h"

namespace glassdnn::graph::network {

// A place in the network's list of tensors.
using TensorId = int;
constexpr TensorId kAbsent = -1;

// Absent operands are among them.
struct Operands {
  // What flows from layer to layer. `y` is the only result that other layers may read.
  std::vector<TensorId> sources;
  TensorId y = kAbsent;
  // Inputs of the network that no other layer reads. Only parameters have gradients.
  std::vector<TensorId> parameters, buffers;
  std::vector<TensorId> side_results;
};

// w and the bias are rounded to the type of x, as under autocast. Their gradients keep their types.
struct ConvolutionLayer {
  TensorId x = kAbsent, w = kAbsent, bias = kAbsent, y = kAbsent;
  Dims stride, pad, dilation;
  int64_t groups = 1;
  Dims filter;  // The extents of w.
  // Of y, over the batch. It only chooses among ways to compute the layer.
  int64_t expected_pixels = 0;
  bool expects_tf32 = false;  // So does this.

  Operands operands() const { return {{x}, y, {w, bias}}; }
};

// A frozen norm applies the running statistics. One that trains leaves them to its caller, since a
// checkpoint repeats the forward pass after they have changed.
struct BatchNormLayer {
  bool is_training = true;
  TensorId x = kAbsent, scale = kAbsent, bias = kAbsent, y = kAbsent;
  TensorId running_mean = kAbsent, running_variance = kAbsent;
  TensorId mean = kAbsent, inverse_deviation = kAbsent;
  // Optional: what the running statistics are to move toward. This variance is unbiased.
  TensorId batch_mean = kAbsent, batch_variance = kAbsent;
  double epsilon = 0;

  Operands operands() const {
    return {{x},
            y,
            {scale, bias},
            {running_mean, running_variance},
            {mean, inverse_deviation, batch_mean, batch_variance}};
  }
};

struct ActivationLayer {
  enum class Function : uint8_t { kRelu, kRelu6, kLeakyRelu, kSilu, kGelu, kGeluTanh, kHardSwish };

  Function function = Function::kRelu;
  TensorId x = kAbsent, y = kAbsent;
  double slope = 0;  // Of the leaky ReLU.

  Operands operands() const { return {{x}, y}; }
};

constexpr std::array<std::string_view, 7> names_of(ActivationLayer::Function) {
  return {"relu", "relu6", "leaky_relu", "silu", "gelu", "gelu_tanh", "hard_swish"};
}

struct AddLayer {
  TensorId a = kAbsent, b = kAbsent, y = kAbsent;

  Operands operands() const { return {{a, b}, y}; }
};

struct MaxPoolingLayer {
  TensorId x = kAbsent, y = kAbsent;
  Dims window, stride, pad;

  Operands operands() const { return {{x}, y}; }
};

using Layer =
    std::variant<ConvolutionLayer, BatchNormLayer, ActivationLayer, AddLayer, MaxPoolingLayer>;

Operands operands_of(const Layer& layer);

// A tensor that no layer writes is an input.
struct Declaration {
  DataType type = DataType::kFloat32;
  bool is_output = false;
  // The caller wants this input's gradient, or brings this output's.
  bool has_gradient = false;
};

// A tensor that the network adds to those that its caller declared.
struct Addition {
  // It has the model's extents, a value for each of its channels, or a bit for each element.
  enum class Form : uint8_t { kLike, kPerChannel, kMask };

  TensorId id = kAbsent, model = kAbsent;
  Form form = Form::kLike;
};

constexpr std::array<std::string_view, 3> names_of(Addition::Form) {
  return {"like", "per_channel", "mask"};
}

// A norm that is folded into its convolution: see folded_norm.h.
struct Fold {
  const ConvolutionLayer* convolution = nullptr;
  const BatchNormLayer* norm = nullptr;
  // x less a value near its mean, the mean of that, and the filter times its covariance.
  TensorId centred = kAbsent, centred_mean = kAbsent, spread = kAbsent;
};

// A training-mode norm and an activation that never falls, between a convolution and max pooling.
// They keep the order of a channel's values, or reverse it if its scale is negative. So the pooling
// runs first, and they see only what it picks. For that, the convolution's result is stored times
// the sign of the scale.
struct PooledNorm {
  const BatchNormLayer* norm = nullptr;
  const ActivationLayer* activation = nullptr;
  const MaxPoolingLayer* pooling = nullptr;
  TensorId picked = kAbsent;  // With their true signs.
};

// It also decides what the forward pass keeps for the backward pass. That depends on no extent, so
// a framework can trace it once for all batch sizes, and fewer gradients never need more.
class Network {
 public:
  static constexpr int kMaxLayers = 512;
  static constexpr int kMaxTensors = 8 * kMaxLayers;

  // Each layer comes after those that it reads. Throws unless they fit together.
  Network(const std::vector<Declaration>& tensors, std::vector<Layer> layers);
  // It points into itself.
  Network(const Network&) = delete;
  Network& operator=(const Network&) = delete;

  // The added ones come last.
  int tensor_count() const { return static_cast<int>(tensors_.size()); }
  const std::vector<Addition>& additions() const { return additions_; }
  const std::vector<Layer>& layers() const { return layers_; }

  const Declaration& declared(TensorId id) const { return tensors_[id].declared; }
  bool is_input(TensorId id) const { return tensors_[id].writer == nullptr; }
  // A layer is listed once for each time that it reads the tensor.
  const std::vector<const Layer*>& readers(TensorId id) const { return tensors_[id].readers; }
  // Whether a wanted gradient flows through the tensor.
  bool has_gradient(TensorId id) const { return id != kAbsent && tensors_[id].has_gradient; }
  // Whether the backward pass reads it.
  bool is_saved(TensorId id) const { return tensors_[id].is_saved; }

  // Null unless there is one, and of that kind.
  template <class Kind>
  const Kind* writer(TensorId id) const {
    return std::get_if<Kind>(tensors_[id].writer);
  }
  const BatchNormLayer* training_norm_of(TensorId id) const;
  // The same, unless it is folded. Its result is then cheap to compute again.
  const BatchNormLayer* repeatable_norm_of(TensorId id) const;
  // Which of x, y and the mask gives the activation's slope, where no norm is repeated for that.
  TensorId slope_source_of(const ActivationLayer& layer) const;
  // Where a ReLU's result is 0 or less. Only some have this.
  TensorId mask_of(const ActivationLayer& layer) const { return tensors_[layer.y].companion; }
  // w in the type of x.
  TensorId filter_of(const ConvolutionLayer& layer) const;
  // Of the convolution or the norm that gives a tensor.
  const Fold* fold_of(TensorId id) const;
  // Of any of the four layers, by its result.
  const PooledNorm* pooled_norm_of(TensorId id) const;
  // The training-mode norm that alone reads the convolution's result. It cancels any bias.
  const BatchNormLayer* norm_after(const ConvolutionLayer& convolution) const;
  // The activation of a norm that the convolution applies as it loads. Its result is never saved.
  const ActivationLayer* prologue_of(const ConvolutionLayer& convolution) const;

 private:
  struct Entry {
    Declaration declared;
    const Layer* writer = nullptr;
    std::vector<const Layer*> readers;
    bool has_gradient = false, is_saved = false;
    int64_t channels = 0;          // If the layers tell.
    TensorId companion = kAbsent;  // A filter's rounded copy, or a ReLU's mask.
  };

  bool has_one_use(TensorId id) const { return !declared(id).is_output && readers(id).size() == 1; }
  Entry& entry(TensorId id);
  void link(const Layer& layer);
  void trace_gradients();
  TensorId add_tensor(DataType type, TensorId model, Addition::Form form, const Layer* writer);
  void add_companions(const Layer& layer);
  void consider_pooling_first(const MaxPoolingLayer& layer);
  void consider_folding(const ConvolutionLayer& layer);

  void save(std::initializer_list<TensorId> ids);
  void save_to_repeat(const BatchNormLayer& norm);
  void save_for(const ConvolutionLayer& layer);
  void save_for(const BatchNormLayer& layer);
  void save_for(const ActivationLayer& layer);
  void save_for(const AddLayer& /*layer*/) {}
  void save_for(const MaxPoolingLayer& layer);

  std::vector<Entry> tensors_;
  std::vector<Layer> layers_;
  std::vector<Addition> additions_;
  std::map<TensorId, Fold> folds_;
  std::map<TensorId, PooledNorm> pooled_norms_;
};

}  // namespace glassdnn::graph::network
