#include "problem/expression.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <set>

#include "base/dims.h"
#include "base/error.h"
#include "base/math.h"

namespace glassdnn {
namespace {

using enum Operator;

struct Signature {
  std::string_view name;
  int arity;
};

// clang-format off
constexpr std::array<Signature, kOperatorCount> kSignatures{{
    {"x", 0}, {"s", 0}, {"constant", 0}, {"i", 0}, {"sum", 0},

    {"convert", 1}, {"abs", 1}, {"neg", 1}, {"ceil", 1}, {"floor", 1}, {"sqrt", 1}, {"rsqrt", 1},
    {"reciprocal", 1}, {"exp", 1}, {"log", 1}, {"sin", 1}, {"cos", 1}, {"tan", 1}, {"erf", 1},
    {"tanh", 1}, {"sigmoid", 1}, {"gelu", 1}, {"gelu_tanh", 1}, {"not", 1},

    {"add", 2}, {"sub", 2}, {"mul", 2}, {"div", 2}, {"mod", 2}, {"floor_mod", 2},
    {"add_square", 2}, {"min", 2}, {"max", 2},
    {"min_nan", 2}, {"max_nan", 2}, {"pow", 2}, {"atan2", 2}, {"equal", 2},
    {"not_equal", 2}, {"greater", 2}, {"greater_equal", 2}, {"less", 2}, {"less_equal", 2},
    {"and", 2}, {"or", 2}, {"select", 3},

    {"relu", 4}, {"relu_nan", 4}, {"elu", 2}, {"softplus", 2}, {"swish", 2},

    {"relu_gradient", 5}, {"elu_gradient", 3}, {"softplus_gradient", 3}, {"swish_gradient", 3},
    {"tanh_gradient", 2}, {"sigmoid_gradient", 2}, {"gelu_gradient", 2}, {"gelu_tanh_gradient", 2},

    {"bernoulli", 3}, {"uniform", 4}, {"normal", 4},
}};
// clang-format on
static_assert(kSignatures.back().name == "normal");

bool works_on_integers(Operator operation) {
  return operation == kAbs || operation == kNeg || operation == kSelect ||
         (operation >= kAdd && operation <= kMaxNan);
}

// Of two held types.
DataType wider(DataType first, DataType second) {
  if (is_integer(first) != is_integer(second)) return is_integer(first) ? second : first;
  return size_of(first) >= size_of(second) ? first : second;
}

void require_at_most(int64_t count, int64_t most, std::string_view what) {
  if (count <= most) return;
  fail(Status::kNotSupported, "an expression has {} {}, but at most {} are supported", count, what,
       most);
}

void require_one_type_per_scalar(const std::vector<Step>& steps) {
  std::set<int> seen;
  for (const Step& step : steps) {
    if (step.operation != kScalar) continue;
    GLASSDNN_REQUIRE(seen.insert(step.which()).second, "an expression gives scalar {} two types",
                     step.which());
  }
}

}  // namespace

std::string_view name_of(Operator operation) {
  return kSignatures[static_cast<size_t>(operation)].name;
}

int arity_of(Operator operation) { return kSignatures[static_cast<size_t>(operation)].arity; }

// Constants compare by their bits: NaN equals itself, and the zeros differ.
bool Step::operator==(const Step& other) const {
  return operation == other.operation && type == other.type && slots == other.slots &&
         std::bit_cast<uint64_t>(number) == std::bit_cast<uint64_t>(other.number);
}

bool Expression::uses(Operator operation) const {
  return std::ranges::count(steps_, operation, &Step::operation) > 0;
}

int Expression::count_of(Operator leaf) const {
  int count = 0;
  for (const Step& step : steps_) {
    if (step.operation == leaf) count = std::max(count, step.which() + 1);
  }
  return count;
}

bool Expression::draws_random_numbers() const {
  return std::ranges::any_of(steps_, is_random, &Step::operation);
}

DataType Expression::argument_type(const Step& step, int argument) const {
  const auto given = [&](int which) { return held_type_of(steps_[step.slots[which]].type); };
  const Operator operation = step.operation;
  const bool is_logic = operation == kNot || operation == kAnd || operation == kOr;
  if (is_logic || (operation == kSelect && argument == 2)) return DataType::kBoolean;
  if (is_comparison(operation)) return wider(given(0), given(1));
  if (is_random(operation) && argument < 2) return DataType::kInt64;
  if (operation == kBernoulli) return DataType::kFloat32;
  if (operation == kConvert) return given(0);
  if (is_integer(step.type) && !works_on_integers(operation)) return DataType::kFloat64;
  return held_type_of(step.type);
}

uint64_t Expression::hash() const {
  uint64_t hash = 0;
  for (const Step& step : steps_) {
    hash = mix_hash(hash, static_cast<uint64_t>(step.operation) << 8 | static_cast<int>(step.type));
    hash = mix_hash(hash, std::bit_cast<uint64_t>(step.number));
    for (const int argument : step.arguments()) hash = mix_hash(hash, argument);
  }
  for (const int result : results_) hash = mix_hash(hash, result);
  return hash;
}

int ExpressionBuilder::add(const Step& step) {
  const auto place = std::ranges::find(steps_, step) - steps_.begin();
  if (place == std::ssize(steps_)) steps_.push_back(step);
  return static_cast<int>(place);
}

int ExpressionBuilder::leaf(Operator operation, double number, DataType type) {
  GLASSDNN_REQUIRE(operation == kConstant || number >= 0, "there is no {}{}", name_of(operation),
                   number);
  return add({operation, held_type_of(type), {}, number});
}

int ExpressionBuilder::input(int which, DataType type) { return leaf(kInput, which, type); }

int ExpressionBuilder::scalar(int which, DataType type) { return leaf(kScalar, which, type); }

int ExpressionBuilder::constant(double value, DataType type) {
  // The text form has one NaN.
  return leaf(kConstant, std::isnan(value) ? std::numeric_limits<double>::quiet_NaN() : value,
              type);
}

int ExpressionBuilder::index(int axis, DataType type) { return leaf(kIndex, axis, type); }

int ExpressionBuilder::sum(DataType type) { return leaf(kSum, 0, type); }

int ExpressionBuilder::apply(Operator operation, DataType type, const std::vector<int>& arguments) {
  GLASSDNN_REQUIRE(!is_leaf(operation), "{} is not a function", name_of(operation));
  GLASSDNN_REQUIRE(std::ssize(arguments) == arity_of(operation), "{} takes {} arguments, not {}",
                   name_of(operation), arity_of(operation), arguments.size());
  for (const int argument : arguments) {
    GLASSDNN_REQUIRE(argument >= 0 && argument < std::ssize(steps_), "there is no step {}",
                     argument);
  }
  Step step{operation, type};
  std::ranges::copy(arguments, step.slots.begin());
  return add(step);
}

int ExpressionBuilder::convert(int step, DataType type) {
  const bool keeps_values = type == type_of(step) || type == held_type_of(type_of(step));
  return keeps_values ? step : apply(kConvert, type, {step});
}

std::vector<int> ExpressionBuilder::splice(const Expression& expression,
                                           const std::function<int(const Step&)>& replace) {
  std::vector<int> places, results;
  for (Step step : expression.steps()) {
    for (int k = 0; k < arity_of(step.operation); ++k) step.slots[k] = places[step.slots[k]];
    const int replacement = is_leaf(step.operation) ? replace(step) : -1;
    places.push_back(replacement >= 0 ? replacement : add(step));
  }
  for (const int result : expression.results()) results.push_back(places[result]);
  return results;
}

// Steps are put in the order in which a depth-first walk from the results finishes them.
Expression ExpressionBuilder::finish(const std::vector<int>& results,
                                     const Expression::Limits& limits) const {
  Expression expression;
  std::vector<int> places(steps_.size(), -1);
  const auto place = [&](const auto& self, int number) -> int {
    if (places.at(number) >= 0) return places[number];
    Step step = steps_[number];
    for (int k = 0; k < arity_of(step.operation); ++k) step.slots[k] = self(self, step.slots[k]);
    expression.steps_.push_back(step);
    return places[number] = static_cast<int>(expression.steps_.size()) - 1;
  };
  for (const int result : results) expression.results_.push_back(place(place, result));

  require_at_most(std::ssize(results), Expression::kMaxResults, "results");
  require_at_most(std::ssize(expression.steps_), limits.steps, "steps");
  require_at_most(expression.count_of(kInput), limits.inputs, "inputs");
  require_at_most(expression.count_of(kScalar), limits.scalars, "scalars");
  require_at_most(expression.count_of(kIndex), kMaxRank, "axes");
  require_one_type_per_scalar(expression.steps_);
  return expression;
}

}  // namespace glassdnn
