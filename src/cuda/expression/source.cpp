#include "cuda/expression/source.h"

#include <cmath>

#include "base/format.h"
#include "cuda/runtime/kernel_spec.h"

namespace glassdnn::cuda {
namespace {

using enum Operator;

static_assert(ExpressionScalars::kCount >= Expression::kMaxScalars);

std::string converted(DataType type, std::string_view value) {
  return format("convert<{}>({})", device_type_of(type), value);
}

// Exact, and valid C++ without any header.
std::string literal(double value) {
  if (std::isfinite(value)) return format("{:a}", value);
  return format("__longlong_as_double({}LL)", std::bit_cast<int64_t>(value));
}

std::string coordinate(int axis) {
  return axis < 0 ? "0" : format("element.coordinate(Slot<{}>())", axis);
}

std::string formula(const Expression& expression, const Step& step, int rank) {
  switch (step.operation) {
    case kInput:
      return format("element.input(Slot<{}>())", step.which());
    case kScalar:
      return format("scalar<{}>(scalars, {})", device_type_of(step.type), step.which());
    case kConstant:
      return literal(step.number);
    case kIndex:
      return coordinate(step.which());
    case kSum:
      return "element.sum()";
    case kConvert:
      return format("v{}", step.slots[0]);
    default:
      break;
  }
  std::string arguments;
  if (is_random(step.operation)) {
    arguments = format("{{element.plane(), {}, {}}}", coordinate(rank - 2), coordinate(rank - 1));
  }
  for (int k = 0; k < arity_of(step.operation); ++k) {
    if (!arguments.empty()) arguments += ", ";
    arguments += converted(expression.argument_type(step, k), format("v{}", step.slots[k]));
  }
  // `not`, `and` and `or` are reserved words in C++.
  const bool is_logic = step.operation == kNot || step.operation == kAnd || step.operation == kOr;
  return format("operators::{}{}({})", is_logic ? "logical_" : "", name_of(step.operation),
                arguments);
}

}  // namespace

std::string expression_source(const Expression& expression, int rank) {
  std::string source;
  int number = 0;
  for (const Step& step : expression.steps()) {
    source += format("const auto v{} = {}; ", number++,
                     converted(step.type, formula(expression, step, rank)));
  }
  number = 0;
  for (const int result : expression.results()) {
    source += format("element.result(Slot<{}>(), v{});", number++, result);
  }
  return source;
}

ScalarPacker::ScalarPacker(const Expression& expression)
    : types_(expression.count_of(kScalar), DataType::kFloat32) {
  for (const Step& step : expression.steps()) {
    if (step.operation == kScalar) types_[step.which()] = step.type;
  }
}

ExpressionScalars ScalarPacker::operator()(std::span<const double> scalars) const {
  ExpressionScalars packed{};
  for (size_t k = 0; k < types_.size(); ++k) {
    // An int64 scalar already arrives as bits in a double, so it is copied unconverted.
    const DataType type = types_[k] == DataType::kInt64 ? DataType::kFloat64 : types_[k];
    alignas(double) std::array<std::byte, sizeof(double)> element{};
    store_element(type, element.data(), 0, scalars[k]);
    packed.bits[k] = std::bit_cast<uint64_t>(element);
  }
  return packed;
}

}  // namespace glassdnn::cuda
