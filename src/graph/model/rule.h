// How each of ONNX's operators becomes nodes of a graph.
#pragma once

#include "graph/model/builder.h"
#include "graph/model/model.h"

namespace glassdnn::graph::model {

// A layer, with its inputs at one set of extents.
class Call {
 public:
  Call(const Layer& layer, int opset, std::vector<const Array*> inputs)
      : layer_(&layer), opset_(opset), inputs_(std::move(inputs)) {}

  const Layer& layer() const { return *layer_; }
  int opset() const { return opset_; }

  int size() const { return static_cast<int>(inputs_.size()); }
  bool has(int input) const { return input < size() && inputs_[input] != nullptr; }
  const Array& operator[](int input) const;
  std::vector<Array> all() const;

  // Attributes, or the value to use without them. Integers lie within kMaxExtent of 0.
  bool has(std::string_view name) const { return layer_->attributes.contains(name); }
  const Array& array(std::string_view name) const;
  std::vector<int64_t> integers(std::string_view name, std::vector<int64_t> otherwise) const;
  int64_t integer(std::string_view name, int64_t otherwise) const;
  double real(std::string_view name, double otherwise) const;
  std::string_view text(std::string_view name, std::string_view otherwise) const;
  // A list that older opsets have as an attribute, and newer ones as an input. Empty without it.
  std::vector<int64_t> list(int input, std::string_view name) const;

 private:
  const Layer* layer_;
  int opset_;
  std::vector<const Array*> inputs_;
};

using Arrays = std::vector<Array>;

struct Rule {
  static constexpr int kAnyOutputs = INT32_MAX;

  std::string_view kind;
  // The first opset that defines it as `build` computes it.
  int since = 1;
  // A letter for each input. Those after '|' are optional, and '+' repeats the last.
  //   t, n, f  Any type, a number or a floating-point number. All of these have one type.
  //   a, r     Any type, or a floating-point one, of its own.
  //   b, i     Booleans or indices.
  //   k        Its elements must be known before a run.
  std::string_view inputs;
  // A layer with any other attribute is refused. "mode=a|b" lists the values that are supported.
  std::string_view attributes;
  Arrays (*build)(const Call& call, Builder& graph) = nullptr;
  int most_outputs = 1;

  char letter_of(int input) const;
  int fewest_inputs() const;
};

// Each family is in NAME.cpp.
std::span<const Rule> elementwise_rules();
std::span<const Rule> shape_rules();
std::span<const Rule> index_rules();
std::span<const Rule> resize_rules();
std::span<const Rule> window_rules();
std::span<const Rule> matrix_rules();
std::span<const Rule> statistics_rules();
std::span<const Rule> quantization_rules();

// Null for an operator that is not supported.
const Rule* find_rule(std::string_view kind);
// The outputs of a layer that passed require_supported(). Errors name the layer.
Arrays outputs_of(const Call& call, Builder& graph);
// As in "Conv \"stem\"".
std::string to_string(const Layer& layer);

// The type that an attribute names. Empty if that is absent or 0.
std::optional<DataType> type_of(const Call& call, std::string_view name);
// Negative axes count from the last.
int axis_among(int64_t axis, int rank);
// Whether each axis is in the list, which must not repeat one.
std::vector<bool> axis_mask(std::span<const int64_t> axes, int rank);
// 1 x C x 1..., from one value for each channel of `x`.
Array per_channel(const Array& values, int64_t channels, int rank, Builder& graph);

// y = factor * x + term, where both have one element for each channel.
struct Affine {
  Array factor, term;
};
// What a BatchNormalization does. Its input 0 may be absent.
Affine affine_of_batch_norm(const Call& call, DataType type, Builder& graph);

}  // namespace glassdnn::graph::model
