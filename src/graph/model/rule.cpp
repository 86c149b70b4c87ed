#include "graph/model/rule.h"

#include <algorithm>

#include "base/error.h"

namespace glassdnn::graph::model {
namespace {

void require_types(const Call& call, const Rule& rule) {
  const Array* first = nullptr;
  for (int input = 0; input < call.size(); ++input) {
    if (!call.has(input)) continue;
    const Array& x = call[input];
    const char letter = rule.letter_of(input);
    const auto is_among = [&](std::string_view letters) {
      return letters.find(letter) != letters.npos;
    };
    const auto require = [&](std::string_view letters, bool holds, std::string_view wanted) {
      if (!holds && is_among(letters))
        fail(Status::kNotSupported, "input {} must be {}", input, wanted);
    };
    require("n", x.type != DataType::kBoolean, "a number");
    require("fr", !is_integer(x.type), "floating-point");
    require("b", x.type == DataType::kBoolean, "boolean");
    require("i", x.type == DataType::kInt32 || x.type == DataType::kInt64, "int32 or int64");
    require("k", x.is_known(), "small enough to be computed before a run");
    if (!is_among("tnf")) continue;
    if (first == nullptr) first = &x;
    GLASSDNN_REQUIRE(x.type == first->type, "the inputs differ in type");
  }
}

}  // namespace

const Array& Call::operator[](int input) const {
  GLASSDNN_REQUIRE(has(input), "input {} is missing", input);
  return *inputs_[input];
}

std::vector<Array> Call::all() const {
  std::vector<Array> arrays(size());
  for (int input = 0; input < size(); ++input) arrays[input] = (*this)[input];
  return arrays;
}

const Array& Call::array(std::string_view name) const {
  const Array* array =
      has(name) ? std::get_if<Array>(&layer_->attributes.find(name)->second) : nullptr;
  GLASSDNN_REQUIRE(array != nullptr, "the attribute {} needs numbers", name);
  return *array;
}

std::vector<int64_t> Call::integers(std::string_view name, std::vector<int64_t> otherwise) const {
  if (!has(name)) return otherwise;
  std::vector<int64_t> values = integers_of(array(name));
  for (const int64_t value : values) {
    GLASSDNN_REQUIRE(value >= -kMaxExtent && value <= kMaxExtent,
                     "the attribute {} has the value {}", name, value);
  }
  return values;
}

int64_t Call::integer(std::string_view name, int64_t otherwise) const {
  const std::vector<int64_t> values = integers(name, {otherwise});
  GLASSDNN_REQUIRE(values.size() == 1, "the attribute {} needs one number", name);
  return values[0];
}

double Call::real(std::string_view name, double otherwise) const {
  if (!has(name)) return otherwise;
  GLASSDNN_REQUIRE(array(name).elements() == 1, "the attribute {} needs one number", name);
  return reals_of(array(name))[0];
}

std::string_view Call::text(std::string_view name, std::string_view otherwise) const {
  if (!has(name)) return otherwise;
  const auto* text = std::get_if<std::string>(&layer_->attributes.find(name)->second);
  GLASSDNN_REQUIRE(text != nullptr, "the attribute {} needs text", name);
  return *text;
}

std::vector<int64_t> Call::list(int input, std::string_view name) const {
  return has(input) ? integers_of((*this)[input]) : integers(name, {});
}

char Rule::letter_of(int input) const {
  char last = '\0';
  for (const char letter : inputs) {
    if (letter == '+') return last;
    if (letter != '|' && input-- == 0) return letter;
    last = letter;
  }
  return '\0';
}

int Rule::fewest_inputs() const {
  return static_cast<int>(std::min(inputs.find_first_of("|+"), inputs.size()));
}

const Rule* find_rule(std::string_view kind) {
  for (const auto family :
       {elementwise_rules(), shape_rules(), index_rules(), resize_rules(), window_rules(),
        matrix_rules(), statistics_rules(), quantization_rules()}) {
    if (const auto found = std::ranges::find(family, kind, &Rule::kind); found != family.end())
      return &*found;
  }
  return nullptr;
}

Arrays outputs_of(const Call& call, Builder& graph) {
  const Rule& rule = *find_rule(call.layer().kind);
  try {
    require_types(call, rule);
    return rule.build(call, graph);
  } catch (const Error& error) {
    std::string inputs;
    for (int input = 0; input < call.size(); ++input)
      inputs += (input > 0 ? ", " : "") + (call.has(input) ? to_string(call[input]) : "none");
    fail(error.status(), "{} of {}: {}", to_string(call.layer()), inputs, error.what());
  }
}

std::string to_string(const Layer& layer) {
  return layer.name.empty() ? layer.kind : format("{} \"{}\"", layer.kind, layer.name);
}

std::optional<DataType> type_of(const Call& call, std::string_view name) {
  using enum DataType;
  // By the numbers of ONNX's TensorProto.
  const std::map<int64_t, DataType> types{{1, kFloat32},  {2, kUint8},    {3, kInt8},
                                          {6, kInt32},    {7, kInt64},    {9, kBoolean},
                                          {10, kFloat16}, {11, kFloat64}, {16, kBFloat16}};
  const auto found = types.find(call.integer(name, 0));
  return found == types.end() ? std::nullopt : std::optional(found->second);
}

int axis_among(int64_t axis, int rank) {
  GLASSDNN_REQUIRE(axis >= -rank && axis < rank, "there is no axis {} among {}", axis, rank);
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

std::vector<bool> axis_mask(std::span<const int64_t> axes, int rank) {
  std::vector<bool> mask(rank);
  for (const int64_t axis : axes) {
    GLASSDNN_REQUIRE(!mask[axis_among(axis, rank)], "axis {} is named twice", axis);
    mask[axis_among(axis, rank)] = true;
  }
  return mask;
}

Array per_channel(const Array& values, int64_t channels, int rank, Builder& graph) {
  GLASSDNN_REQUIRE(values.dims == Dims{channels}, "{} needs one value for each of {} channels",
                   to_string(values), channels);
  return graph.reshape(values, joined({1, channels}, Dims::filled(rank - 2, 1)));
}

}  // namespace glassdnn::graph::model
