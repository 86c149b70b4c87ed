// Between reals and 8-bit integers.

#include <algorithm>

#include "base/error.h"
#include "graph/model/rule.h"

namespace glassdnn::graph::model {
namespace {

using enum Operator;
using enum DataType;

// The scale or the zero point, with extents that broadcast to the data.
Array parameter(const Call& call, int input, Builder& graph) {
  const Array &x = call[0], &values = call[input];
  if (values.elements() == 1) return graph.reshape(values, {});
  const int axis = axis_among(call.integer("axis", 1), x.rank());
  GLASSDNN_REQUIRE(values.dims == Dims{x.dims[axis]},
                   "{} needs one value, or one for each position on axis {}", to_string(values),
                   axis);
  return graph.reshape(values, joined(values.dims, Dims::filled(x.rank() - axis - 1, 1)));
}

// Empty if it is known to be 0.
std::optional<Array> zero_point(const Call& call, Builder& graph) {
  if (!call.has(2)) return std::nullopt;
  Array point = parameter(call, 2, graph);
  const auto is_zero = [](double each) { return each == 0; };
  if (point.is_known() && std::ranges::all_of(reals_of(point), is_zero)) return std::nullopt;
  return point;
}

Arrays quantize(const Call& call, Builder& graph) {
  const DataType named =
      type_of(call, "output_dtype").value_or(call.has(2) ? call[2].type : kUint8);
  GLASSDNN_REQUIRE(!call.has(2) || call[2].type == named, "output_dtype is not the zero point's");
  if (named != kInt8 && named != kUint8)
    fail(Status::kNotSupported, "the zero point must be int8 or uint8");
  Array y = graph.apply(kDiv, {call[0], parameter(call, 1, graph)}, compute_type_of(call[0].type));
  // Rounding comes first, or an odd zero point would turn the ties.
  if (const auto point = zero_point(call, graph))
    y = graph.apply(kAdd, {graph.convert(y, kInt32), *point}, kFloat32);
  return {graph.convert(y, named)};
}

Arrays dequantize(const Call& call, Builder& graph) {
  const Array& x = call[0];
  if (x.type != kInt8 && x.type != kUint8 && x.type != kInt32)
    fail(Status::kNotSupported, "input 0 must be int8, uint8 or int32");
  const DataType type = type_of(call, "output_dtype").value_or(call[1].type);
  const Array scale = parameter(call, 1, graph);
  const std::optional<Array> point = zero_point(call, graph);
  const Array centred = point ? graph.apply(kSub, {x, *point}, kFloat32) : x;
  Array y = graph.apply(kMul, {centred, scale}, type);
  if (!point && x.type == kInt8 && scale.is_known())
    y.quantized = std::make_shared<Quantized>(Quantized{x, scale});
  return {y};
}

// `saturate` concerns only the 8-bit floating-point types.
constexpr auto kRules = std::to_array<Rule>({
    {"DequantizeLinear", 10, "nr|n", "axis block_size=0 output_dtype=0|1|10|16", dequantize},
    {"QuantizeLinear", 10, "fr|a", "axis block_size=0 output_dtype=0|2|3 precision=0|1 saturate",
     quantize},
});

}  // namespace

std::span<const Rule> quantization_rules() { return kRules; }

}  // namespace glassdnn::graph::model
