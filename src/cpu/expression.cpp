#include "cpu/expression.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <numbers>

#include "cpu/operations.h"
#include "cuda/device/random_numbers.h"
#include "problem/bits.h"

namespace glassdnn::cpu {
namespace {

using enum Operator;

// A value of any type, both as a double and as an int64. Its own type decides which one is exact.
struct Number {
  double real;
  int64_t integer;

  static Number of(double value) { return {value, round_to_int64(value)}; }
  static Number of(int64_t value) { return {static_cast<double>(value), value}; }
  static Number of(bool value) { return of(int64_t{value}); }

  Number converted(DataType type) const {
    return type == DataType::kInt64 ? of(integer) : of(round_to(type, real));
  }
};

using Numbers = std::array<Number, Step::kMaxArguments>;

// Other threads may store the byte's other bits.
struct Bit {
  Bit(const View& view, int64_t offset)
      : byte(static_cast<uint8_t*>(view.data())[offset / kByteBits]),
        mask(1 << offset % kByteBits) {}

  bool load() const { return (byte & mask) != 0; }
  void store(bool value) const { value ? byte |= mask : byte &= ~mask; }

  std::atomic_ref<uint8_t> byte;
  uint8_t mask;
};

Number load(const View& view, const Index& at) {
  if (is_bits(view.tensor())) return Number::of(Bit(view, view.offset(at)).load());
  if (view.tensor().type() != DataType::kInt64) return Number::of(view[at]);
  return Number::of(static_cast<const int64_t*>(view.data())[view.offset(at)]);
}

void store(const View& view, const Index& at, Number value) {
  if (is_bits(view.tensor())) return Bit(view, view.offset(at)).store(value.real != 0);
  if (view.tensor().type() != DataType::kInt64) return view.store(at, value.real);
  static_cast<int64_t*>(view.data())[view.offset(at)] = value.integer;
}

double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }

double normal_below(double x) { return std::erfc(-x / std::numbers::sqrt2) / 2; }

// The tanh form of GELU is x * sigmoid(x * (kGeluLinear + kGeluCubic * x^2)).
constexpr double kGeluLinear = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
constexpr double kGeluCubic = kGeluLinear * 0.044715;

double gelu_gate(double x) { return sigmoid(x * (kGeluLinear + kGeluCubic * x * x)); }

double unary(Operator operation, double x) {
  // clang-format off
  switch (operation) {
    case kAbs:        return std::abs(x);
    case kNeg:        return -x;
    case kCeil:       return std::ceil(x);
    case kFloor:      return std::floor(x);
    case kSqrt:       return std::sqrt(x);
    case kRsqrt:      return 1 / std::sqrt(x);
    case kReciprocal: return 1 / x;
    case kExp:        return std::exp(x);
    case kLog:        return std::log(x);
    case kSin:        return std::sin(x);
    case kCos:        return std::cos(x);
    case kTan:        return std::tan(x);
    case kErf:        return std::erf(x);
    case kTanh:       return std::tanh(x);
    case kSigmoid:    return sigmoid(x);
    case kGelu:       return x * normal_below(x);
    default:          return x * gelu_gate(x);
  }
  // clang-format on
}

template <class Number>
Number with_sign_of(Number divisor, Number remainder) {
  return remainder != 0 && (remainder < 0) != (divisor < 0) ? remainder + divisor : remainder;
}

double binary(Operator operation, double a, double b) {
  const bool has_nan = std::isnan(a) || std::isnan(b);
  // clang-format off
  switch (operation) {
    case kAdd:       return a + b;
    case kSub:       return a - b;
    case kMul:       return a * b;
    case kDiv:       return a / b;
    case kMod:       return std::fmod(a, b);
    case kFloorMod:  return with_sign_of(b, std::fmod(a, b));
    case kAddSquare: return a + b * b;
    case kMin:       return std::fmin(a, b);
    case kMax:       return std::fmax(a, b);
    case kMinNan:    return has_nan ? a + b : std::min(a, b);
    case kMaxNan:    return has_nan ? a + b : std::max(a, b);
    case kPow:       return std::pow(a, b);
    default:         return std::atan2(a, b);
  }
  // clang-format on
}

// Unsigned arithmetic wraps.
int64_t on_integers(Operator operation, int64_t a, int64_t b) {
  const auto left = static_cast<uint64_t>(a);
  const auto right = static_cast<uint64_t>(b);
  // clang-format off
  switch (operation) {
    case kAbs:       return a < 0 ? -left : left;
    case kNeg:       return -left;
    case kAdd:       return left + right;
    case kSub:       return left - right;
    case kMul:       return left * right;
    case kDiv:       return b == 0 || b == -1 ? left * right : a / b;
    case kMod:       return b == 0 || b == -1 ? 0 : a % b;
    case kFloorMod:  return with_sign_of(b, on_integers(kMod, a, b));
    case kAddSquare: return left + right * right;
    case kMin:
    case kMinNan:    return std::min(a, b);
    default:         return std::max(a, b);
  }
  // clang-format on
}

template <class Value>
bool compare(Operator operation, Value a, Value b) {
  // clang-format off
  switch (operation) {
    case kEqual:        return a == b;
    case kNotEqual:     return a != b;
    case kGreater:      return a > b;
    case kGreaterEqual: return a >= b;
    case kLess:         return a < b;
    default:            return a <= b;
  }
  // clang-format on
}

double activation(Operator operation, const Numbers& in) {
  using Kind = ActivationFunction::Kind;
  const double x = in[0].real;
  const double first = in[1].real;
  switch (operation) {
    case kElu:
      return activate({.kind = Kind::kElu, .coefficient = first}, x);
    case kSwish:
      return activate({.kind = Kind::kSwish, .coefficient = first}, x);
    case kSoftplus:
      return (std::max(first * x, 0.0) + std::log1p(std::exp(-std::abs(first * x)))) / first;
    default:
      return activate({Kind::kRelu, first, in[2].real, in[3].real, operation == kReluNan}, x);
  }
}

double gradient(Operator operation, const Numbers& in) {
  const double dy = in[0].real;
  const double x = in[1].real;
  const double first = in[2].real;
  // Of x * gate, where the gate is a sigmoid whose argument has the derivative `inner`.
  const auto gated = [&](double gate, double inner) {
    return dy * gate * (1 + x * inner * (1 - gate));
  };
  switch (operation) {
    case kReluGradient:
      if (x > first) return x < in[3].real ? dy : 0;
      return in[4].real == 0 ? 0 : dy * in[4].real;
    case kEluGradient:
      return x > 0 ? dy : dy * first * std::exp(x);
    case kSoftplusGradient:
      return dy * sigmoid(first * x);
    case kSwishGradient:
      return gated(sigmoid(first * x), first);
    case kTanhGradient:
      return dy * (1 - std::tanh(x) * std::tanh(x));
    case kSigmoidGradient:
      return dy * sigmoid(x) * (1 - sigmoid(x));
    case kGeluGradient:
      return dy * (normal_below(x) + x * std::exp(-x * x / 2) / std::sqrt(2 * std::numbers::pi));
    default:
      return gated(gelu_gate(x), kGeluLinear + 3 * kGeluCubic * x * x);
  }
}

double random_number(Operator operation, const Numbers& in, const Dims& box, const Index& at) {
  const int rank = box.size();
  cuda::RandomPlace place{0, rank > 1 ? at[rank - 2] : 0, at[rank - 1]};
  for (int axis = 0; axis < rank - 2; ++axis) place.plane = place.plane * box[axis] + at[axis];
  const cuda::RandomElement element(in[0].integer, in[1].integer, place);
  if (operation == kBernoulli) return element.keeps(static_cast<float>(in[2].real)) ? 1 : 0;
  const double fraction = element.fraction(0);
  if (operation == kUniform) return in[2].real + (in[3].real - in[2].real) * fraction;
  // The Box-Muller transform.
  return in[2].real + in[3].real * std::sqrt(-2 * std::log(1 - fraction)) *
                          std::cos(2 * std::numbers::pi * element.fraction(1));
}

// `type` is that of the first argument.
Number apply(Operator operation, const Numbers& in, DataType type) {
  const auto [a, b] = std::pair(in[0], in[1]);
  if (operation == kConvert) return a;
  if (operation == kSelect) return in[2].integer != 0 ? a : b;
  if (operation == kNot) return Number::of(a.integer == 0);
  if (operation == kAnd) return Number::of(a.integer & b.integer);
  if (operation == kOr) return Number::of(a.integer | b.integer);
  if (is_comparison(operation)) {
    return Number::of(is_integer(type) ? compare(operation, a.integer, b.integer)
                                       : compare(operation, a.real, b.real));
  }
  if (is_integer(type)) {
    const int64_t result = on_integers(operation, a.integer, b.integer);
    return Number::of(type == DataType::kInt32 ? static_cast<int32_t>(result) : result);
  }
  if (operation >= kReluGradient) return Number::of(gradient(operation, in));
  if (operation >= kRelu) return Number::of(activation(operation, in));
  return Number::of(operation >= kAdd ? binary(operation, a.real, b.real)
                                      : unary(operation, a.real));
}

}  // namespace

Evaluator::Evaluator(const Expression& expression, const Dims& box, std::vector<View> inputs,
                     std::span<const double> scalars, std::vector<View> outputs)
    : expression_(&expression),
      box_(box),
      inputs_(std::move(inputs)),
      scalars_(scalars.begin(), scalars.end()),
      outputs_(std::move(outputs)) {
  for (std::vector<View>* views : {&inputs_, &outputs_}) {
    for (View& view : *views) view = {elements_of(view.tensor()), view.data()};
  }
}

void Evaluator::operator()(const Index& at, double sum) const {
  std::array<Number, Expression::kMaxSteps> values;
  const auto value_of = [&](const Step& step) {
    switch (step.operation) {
      case kInput:
        return load(inputs_[step.which()], at);
      case kScalar: {
        const double slot = scalars_[step.which()];
        return step.type == DataType::kInt64 ? Number::of(std::bit_cast<int64_t>(slot))
                                             : Number::of(slot);
      }
      case kConstant:
        return Number::of(step.number);
      case kIndex:
        return Number::of(at[step.which()]);
      case kSum:
        return Number::of(sum);
      default:
        break;
    }
    Numbers in{};
    for (int k = 0; k < arity_of(step.operation); ++k) {
      in[k] = values[step.slots[k]].converted(expression_->argument_type(step, k));
    }
    if (is_random(step.operation)) return Number::of(random_number(step.operation, in, box_, at));
    return apply(step.operation, in, expression_->argument_type(step, 0));
  };

  size_t done = 0;
  for (const Step& step : expression_->steps())
    values[done++] = value_of(step).converted(step.type);
  for (size_t k = 0; k < outputs_.size(); ++k) {
    store(outputs_[k], at, values[expression_->results()[k]]);
  }
}

std::vector<View> views_of(std::span<const Tensor> tensors, void* const* data) {
  std::vector<View> views;
  for (const Tensor& tensor : tensors) views.emplace_back(tensor, data[views.size()]);
  return views;
}

}  // namespace glassdnn::cpu
