#include "tests/support/rules.h"

namespace glassdnn::tests {
namespace {

double allowed(const Matmul& problem, const Output& output) {
  return allowed_for_product(problem, problem.c, problem.type(), problem.allows_tf32,
                             static_cast<double>(problem.size_k()), output);
}

// Limits lie anywhere from below 0 to beyond the extent.
void shape(const Matmul& problem, const Draft& draft) {
  if (draft.data == Data::kFewInfinities) {
    const int rows = problem.a.rank() - 2;
    if (draft.operand == Matmul::kA) draft.scatter(problem.a, rows, INFINITY);
    if (draft.operand == Matmul::kB) draft.scatter(problem.b, rows + 1, -INFINITY);
  }
  if (draft.operand < Matmul::kRowLimits || draft.operand > Matmul::kKLimits) return;
  const int64_t extent = std::array{problem.rows(), problem.columns(), problem.size_k()}.at(
      draft.operand - Matmul::kRowLimits);
  for (double& value : draft.values) value = draft.integer(-extent / 8, extent + extent / 4);
}

void scale(const Matmul& /*problem*/, const Case& test, runner::Scalars& scalars) {
  if (!test.scaled) return;
  scalars[Matmul::kAlpha] = 0.5;
  scalars[Matmul::kBeta] *= -2;
}

std::string_view difference(const Matmul& problem, const Case& /*test*/) {
  return problem.has_limits() ? "it takes overrides in attention graphs only" : "";
}

}  // namespace

Rules<Matmul> rules(const Matmul& /*problem*/) {
  return {.allowed = allowed, .shape = shape, .scale = scale, .difference = difference};
}

}  // namespace glassdnn::tests
