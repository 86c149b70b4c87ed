// Arithmetic, logic, activations and casts.

#include "base/error.h"
#include "graph/model/rule.h"

namespace glassdnn::graph::model {
namespace {

using enum Operator;

// A parameter keeps fp32's bits beside 16-bit data.
Array beside(const Array& x, double number) { return scalar(number, compute_type_of(x.type)); }

// ONNX's casts truncate reals and wrap integers, where the graph's round and saturate.
Array cast(Array x, DataType type, Builder& graph) {
  if (x.type == type || x.type == DataType::kBoolean || !is_integer(type))
    return graph.convert(x, type);
  if (type == DataType::kBoolean) return graph.apply(kNotEqual, {x, scalar(0, x.type)});
  if (!is_integer(x.type)) {
    x = graph.apply(kSelect, {graph.apply(kCeil, {x}), graph.apply(kFloor, {x}),
                              graph.apply(kLess, {x, beside(x, 0)})});
  } else if (size_of(type) <= size_of(x.type)) {
    const int64_t values = int64_t{1} << 8 * size_of(type);
    const Array least = integer_scalar(type == DataType::kUint8 ? 0 : -values / 2);
    x = graph.apply(kSub, {x, least}, DataType::kInt64);
    x = graph.apply(kAdd, {graph.apply(kFloorMod, {x, integer_scalar(values)}), least});
  }
  return graph.convert(x, type);
}

Arrays cast_to(const Call& call, Builder& graph) {
  const std::optional<DataType> type = type_of(call, "to");
  GLASSDNN_REQUIRE(type.has_value(), "the attribute to is missing");
  return {cast(call[0], *type, graph)};
}

Arrays cast_like(const Call& call, Builder& graph) { return {cast(call[0], call[1].type, graph)}; }

Arrays identity(const Call& call, Builder& /*graph*/) { return {call[0]}; }

Arrays dropout(const Call& call, Builder& graph) {
  if (call.has(2) && integers_of(call[2]) != std::vector<int64_t>{0})
    fail(Status::kNotSupported, "training is not supported");
  return {call[0], graph.expand(scalar(1, DataType::kBoolean), call[0].dims)};
}

template <Operator kOperation>
Arrays plain(const Call& call, Builder& graph) {
  return {graph.apply(kOperation, call.all())};
}

template <Operator kOperation>
Arrays wrapping(const Call& call, Builder& graph) {
  const DataType type = call[0].type;
  const DataType wide = size_of(type) == 1 ? DataType::kInt32 : type;
  return {cast(graph.apply(kOperation, call.all(), wide), type, graph)};
}

template <Operator kOperation>
Arrays over_all(const Call& call, Builder& graph) {
  Array y = call[0];
  for (int input = 1; input < call.size(); ++input) y = graph.apply(kOperation, {y, call[input]});
  return {y};
}

Arrays modulo(const Call& call, Builder& graph) {
  return {graph.apply(call.integer("fmod", 0) != 0 ? kMod : kFloorMod, call.all())};
}

Arrays power(const Call& call, Builder& graph) {
  const Array &x = call[0], &exponent = call[1];
  const bool squares = exponent.is_known() && exponent.rank() <= x.rank() &&
                       exponent.elements() == 1 && reals_of(exponent)[0] == 2;
  return {squares ? graph.apply(kMul, {x, x}) : graph.apply(kPow, {x, exponent})};
}

Arrays where(const Call& call, Builder& graph) {
  return {graph.apply(kSelect, {call[1], call[2], call[0]})};
}

Arrays is_nan(const Call& call, Builder& graph) {
  return {graph.apply(kNotEqual, {call[0], call[0]})};
}

Arrays relu(const Call& call, Builder& graph) {
  return {graph.apply(kMaxNan, {call[0], scalar(0, call[0].type)})};
}

Arrays sloped_relu(const Call& call, Builder& graph) {
  const Array& x = call[0];
  const Array slope = call.has(1) ? call[1] : beside(x, call.real("alpha", 0.01F));
  return {graph.apply(kSelect,
                      {graph.apply(kMul, {x, slope}), x, graph.apply(kLess, {x, beside(x, 0)})})};
}

Arrays clip(const Call& call, Builder& graph) {
  Array y = call[0];
  if (call.has(1)) y = graph.apply(kMaxNan, {y, call[1]});
  if (call.has(2)) y = graph.apply(kMinNan, {y, call[2]});
  return {y};
}

Array ramp(const Array& x, double slope, double offset, Builder& graph) {
  const Array line =
      graph.apply(kAdd, {graph.apply(kMul, {x, beside(x, slope)}), beside(x, offset)});
  return graph.apply(kMinNan, {graph.apply(kMaxNan, {line, beside(x, 0)}), beside(x, 1)});
}

Arrays hard_sigmoid(const Call& call, Builder& graph) {
  return {ramp(call[0], call.real("alpha", 0.2F), call.real("beta", 0.5), graph)};
}

Arrays hard_swish(const Call& call, Builder& graph) {
  return {graph.apply(kMul, {call[0], ramp(call[0], 1.0 / 6, 0.5, graph)})};
}

// ELU, softplus and swish.
template <Operator kOperation>
Arrays with_alpha(const Call& call, Builder& graph) {
  return {graph.apply(kOperation, {call[0], beside(call[0], call.real("alpha", 1))})};
}

Arrays gelu(const Call& call, Builder& graph) {
  return {graph.apply(call.text("approximate", "none") == "tanh" ? kGeluTanh : kGelu, {call[0]})};
}

constexpr auto kRules = std::to_array<Rule>({
    {"Abs", 6, "n", "", wrapping<kAbs>},
    {"Add", 7, "nn", "", wrapping<kAdd>},
    {"And", 7, "bb", "", plain<kAnd>},
    // The last two attributes concern only the 8-bit floating-point types.
    {"Cast", 6, "t", "to=1|2|3|6|7|9|10|11|16 saturate round_mode", cast_to},
    {"CastLike", 15, "ta", "saturate round_mode", cast_like},
    {"Ceil", 6, "f", "", plain<kCeil>},
    {"Clip", 11, "n|nn", "", clip},
    {"Cos", 7, "f", "", plain<kCos>},
    {"Div", 7, "nn", "", wrapping<kDiv>},
    {"Dropout", 10, "f|rk", "ratio seed", dropout, 2},
    {"Elu", 6, "f", "alpha", with_alpha<kElu>},
    {"Equal", 7, "tt", "", plain<kEqual>},
    {"Erf", 9, "f", "", plain<kErf>},
    {"Exp", 6, "f", "", plain<kExp>},
    {"Floor", 6, "f", "", plain<kFloor>},
    {"Gelu", 20, "f", "approximate=none|tanh", gelu},
    {"Greater", 7, "nn", "", plain<kGreater>},
    {"GreaterOrEqual", 12, "nn", "", plain<kGreaterEqual>},
    {"HardSigmoid", 6, "f", "alpha beta", hard_sigmoid},
    {"HardSwish", 14, "f", "", hard_swish},
    {"Identity", 1, "t", "", identity},
    {"IsNaN", 9, "f", "", is_nan},
    {"LeakyRelu", 6, "f", "alpha", sloped_relu},
    {"Less", 7, "nn", "", plain<kLess>},
    {"LessOrEqual", 12, "nn", "", plain<kLessEqual>},
    {"Log", 6, "f", "", plain<kLog>},
    {"Max", 8, "n+", "", over_all<kMaxNan>},
    {"Min", 8, "n+", "", over_all<kMinNan>},
    {"Mod", 10, "nn", "fmod", modulo},
    {"Mul", 7, "nn", "", wrapping<kMul>},
    {"Neg", 6, "n", "", wrapping<kNeg>},
    {"Not", 1, "b", "", plain<kNot>},
    {"Or", 7, "bb", "", plain<kOr>},
    {"PRelu", 7, "ff", "", sloped_relu},
    {"Pow", 7, "fa", "", power},
    {"Reciprocal", 6, "f", "", plain<kReciprocal>},
    {"Relu", 6, "n", "", relu},
    {"Sigmoid", 6, "f", "", plain<kSigmoid>},
    {"Sin", 7, "f", "", plain<kSin>},
    {"Softplus", 1, "f", "", with_alpha<kSoftplus>},
    {"Sqrt", 6, "f", "", plain<kSqrt>},
    {"Sub", 7, "nn", "", wrapping<kSub>},
    {"Sum", 8, "f+", "", over_all<kAdd>},
    {"Swish", 24, "f", "alpha", with_alpha<kSwish>},
    {"Tanh", 6, "f", "", plain<kTanh>},
    {"Where", 9, "btt", "", where},
    {"Xor", 7, "bb", "", plain<kNotEqual>},
});

}  // namespace

std::span<const Rule> elementwise_rules() { return kRules; }

}  // namespace glassdnn::graph::model
