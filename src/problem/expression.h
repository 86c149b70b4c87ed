// A small program that computes some results for each element of a box. It is the body of a
// Pointwise problem, and the epilogue of convolutions and matrix products.
#pragma once

#include <bit>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "base/data_type.h"

namespace glassdnn {

// Arguments are called a, b, c... in order.
enum class Operator : uint8_t {
  // Leaves. `Step::number` says which one.
  kInput,     // The element of an input tensor.
  kScalar,    // A value that each run brings, so it is no part of a kernel's key.
  kConstant,  // The number itself.
  kIndex,     // The element's coordinate on an axis of the box.
  kSum,       // In an epilogue, what the convolution or the product gave for the element.

  // One argument.
  kConvert,
  kAbs,
  kNeg,
  kCeil,
  kFloor,
  kSqrt,
  kRsqrt,
  kReciprocal,
  kExp,
  kLog,
  kSin,
  kCos,
  kTan,
  kErf,
  kTanh,
  kSigmoid,
  kGelu,
  kGeluTanh,
  kNot,

  // Two arguments.
  kAdd,
  kSub,
  kMul,
  kDiv,        // Integers truncate, and give 0 where b is 0.
  kMod,        // Has the sign of a. Integers give 0 where b is 0.
  kFloorMod,   // The same, with the sign of b.
  kAddSquare,  // a + b * b
  kMin,        // These two give the other argument where one is NaN,
  kMax,
  kMinNan,  // and these two give NaN.
  kMaxNan,
  kPow,
  kAtan2,
  kEqual,
  kNotEqual,
  kGreater,
  kGreaterEqual,
  kLess,
  kLessEqual,
  kAnd,
  kOr,

  kSelect,  // (a, b, condition): a where the condition is not 0, and b elsewhere.

  // (x, lower, upper, slope): min(x, upper) above `lower`, else lower + slope * (x - lower).
  kRelu,      // NaN gives `lower`.
  kReluNan,   // NaN gives NaN.
  kElu,       // (x, alpha)
  kSoftplus,  // (x, beta): log(1 + exp(beta * x)) / beta
  kSwish,     // (x, beta): x * sigmoid(beta * x)

  // (dy, then the function's arguments): dy times the function's derivative at its input x.
  kReluGradient,
  kEluGradient,
  kSoftplusGradient,
  kSwishGradient,
  kTanhGradient,
  kSigmoidGradient,
  kGeluGradient,
  kGeluTanhGradient,

  // Random numbers. They depend on the seed, the offset and the element's coordinates alone.
  kBernoulli,  // (seed, offset, probability of 1): the mask of attention's dropout.
  kUniform,    // (seed, offset, least, most)
  kNormal,     // (seed, offset, mean, standard deviation)
};

constexpr int kOperatorCount = static_cast<int>(Operator::kNormal) + 1;

std::string_view name_of(Operator operation);
int arity_of(Operator operation);
constexpr bool is_leaf(Operator operation) { return operation <= Operator::kSum; }
constexpr bool is_comparison(Operator operation) {
  return operation >= Operator::kEqual && operation <= Operator::kLessEqual;
}
constexpr bool is_random(Operator operation) { return operation >= Operator::kBernoulli; }

// The type that holds values of `type` between steps: fp32, fp64, int32 or int64.
constexpr DataType held_type_of(DataType type) {
  if (!is_integer(type)) return compute_type_of(type);
  return type == DataType::kInt64 ? DataType::kInt64 : DataType::kInt32;
}

// A double cannot hold every seed, so the slot of an int64 scalar holds the integer's bits.
// The slots of all other types hold the value.
constexpr double int64_scalar(int64_t value) { return std::bit_cast<double>(value); }

// A step converts its arguments as argument_type() says, applies its operator, and converts the
// result to its own type. Conversion is store_element()'s. Integer arithmetic wraps, comparisons
// and logic give 0 or 1, and a GPU may fuse a product into a sum.
struct Step {
  static constexpr int kMaxArguments = 5;

  Operator operation = Operator::kConstant;
  DataType type = DataType::kFloat32;
  std::array<int, kMaxArguments> slots{};
  double number = 0;

  // The places of earlier steps.
  std::span<const int> arguments() const { return std::span(slots).first(arity_of(operation)); }
  // Which input, scalar or axis a leaf stands for.
  int which() const { return static_cast<int>(number); }
  bool operator==(const Step& other) const;
};

// Equal programs have equal steps, in whatever order they were built.
//
// The text form has no spaces. It lists the results, separated by ';', after definitions of the
// steps that are used twice:
//   t0=add(sum,mul(x0,s0));gelu(t0);greater:bool(t0,0)
// xN, sN and iN are inputs, scalars and indices. ":TYPE" is left out where it is the held type of
// the first argument, and for fp32 leaves and random numbers.
class Expression {
 public:
  static constexpr int kMaxInputs = 12;
  static constexpr int kMaxScalars = 16;
  static constexpr int kMaxResults = 4;
  static constexpr int kMaxSteps = 128;

  // Kernels add terms of their own to what a problem may have.
  struct Limits {
    int inputs = kMaxInputs, scalars = kMaxScalars, steps = kMaxSteps;
  };

  // No results: an epilogue that is left out.
  Expression() = default;
  static Expression parse(std::string_view text);
  std::string text() const;

  bool empty() const { return results_.empty(); }
  // Each comes after its arguments.
  const std::vector<Step>& steps() const { return steps_; }
  // Places in steps().
  const std::vector<int>& results() const { return results_; }

  bool uses(Operator operation) const;
  // One more than the highest input, scalar or axis that a leaf of this kind names.
  int count_of(Operator leaf) const;
  bool draws_random_numbers() const;
  bool uses_coordinates() const { return uses(Operator::kIndex) || draws_random_numbers(); }

  // What an argument is converted to. Usually that is the held type of the step, or fp64 where an
  // integer step applies a function of real numbers. Comparisons take the wider of their arguments'
  // types, conditions and the arguments of logic take kBoolean, and seeds and offsets int64.
  DataType argument_type(const Step& step, int argument) const;

  uint64_t hash() const;
  bool operator==(const Expression&) const = default;

 private:
  friend class ExpressionBuilder;

  std::vector<Step> steps_;
  std::vector<int> results_;
};

// Each function adds a step, and returns the number by which later steps refer to it.
class ExpressionBuilder {
 public:
  // A leaf has the held type of `type`.
  int input(int which, DataType type = DataType::kFloat32);
  int scalar(int which, DataType type = DataType::kFloat32);
  int constant(double value, DataType type = DataType::kFloat32);
  int index(int axis, DataType type = DataType::kInt32);
  int sum(DataType type = DataType::kFloat32);
  int apply(Operator operation, DataType type, const std::vector<int>& arguments);
  // Rounds through `type`, as a virtual tensor does. It adds nothing if that cannot change a value.
  int convert(int step, DataType type);

  // Adds all steps of `expression`, and returns those of its results. Each leaf becomes the step
  // that `replace` gives, or stays if that is negative.
  std::vector<int> splice(const Expression& expression,
                          const std::function<int(const Step&)>& replace);

  DataType type_of(int step) const { return steps_.at(step).type; }

  // Without the steps that no result needs. Throws kNotSupported beyond the limits.
  Expression finish(const std::vector<int>& results, const Expression::Limits& limits = {}) const;

 private:
  int add(const Step& step);
  int leaf(Operator operation, double number, DataType type);

  std::vector<Step> steps_;
};

}  // namespace glassdnn
