#include <algorithm>

#include "tests/support/rules.h"

namespace glassdnn::tests {
namespace {

using enum Operator;

double allowed(const Pointwise& problem, const Output& output) {
  const Expression& expression = problem.expression;
  const Step& last =
      expression.steps()[expression.results()[output.index - Pointwise::kFirstOutput]];
  return is_integer(last.type) || last.operation == kConvert ? 0 : output.usual(1, 1);
}

// Reals reach the functions' tails, and stay clear of poles, whose size would set the tolerance.
void shape(const Pointwise& problem, const Draft& draft) {
  if (draft.numbers != Numbers::kReals || is_integer(problem.inputs[draft.operand].type())) return;
  const auto uses = [&](Operator operation) { return problem.expression.uses(operation); };
  const bool has_pole =
      std::ranges::any_of(std::array{kRsqrt, kReciprocal, kDiv, kPow, kTan}, uses);
  for (double& value : draft.values) {
    value = has_pole ? std::copysign(0.25, value) + value : value * (uses(kExp) ? 2 : 7);
  }
}

std::string_view difference(const Pointwise& problem, const Case& test) {
  if (problem.expression.draws_random_numbers()) return "its random numbers are its own";
  return test.data == Data::kNonFinite ? "it leaves most results of NaN undefined" : "";
}

}  // namespace

Rules<Pointwise> rules(const Pointwise& /*problem*/) {
  return {.allowed = allowed, .shape = shape, .difference = difference};
}

}  // namespace glassdnn::tests
