#include <algorithm>

#include "tests/support/rules.h"

namespace glassdnn::tests {
namespace {

using enum Norm::Operand;

double allowed(const Norm& problem, const Output& output) {
  if (output.data == Data::kConstant && output.index == kY && !problem.rms) return 0;
  if (output.index == kBiasGradient && output.exact_sums) return 0;
  const bool is_total = output.index >= kScaleGradient;
  const int64_t terms = is_total ? problem.x.elements() / problem.parameter_gradient().elements()
                                 : problem.group_size();
  const double scale = is_total ? std::sqrt(terms) : output.index == kInverseDeviation ? 0 : 1;
  const double usual = output.usual(terms, scale);
  // Rounding the mean moves every x - mean, but must not move the variance.
  const bool is_statistic = output.index == kMean || output.index == kInverseDeviation;
  if (output.data != Data::kLargeMean || is_statistic) return usual;
  return usual + 2 * kLargeMean * output.epsilon * std::max(output.largest, scale);
}

// The backward pass's formula holds for any statistics. These are near the true ones.
void shape(const Norm& problem, const Draft& draft) {
  if (draft.data == Data::kOutliers && draft.operand == kX) draft.scatter(problem.x, 0, kOutlier);
  for (double& value : draft.values) {
    if (draft.operand == kInverseDeviation) value = 1 + std::abs(value);
    if (draft.operand == kMean)
      value = value / 4 + (draft.data == Data::kLargeMean ? kLargeMean : 0);
  }
}

// Large enough to matter, and to keep groups of two or three values well conditioned.
void scale(const Norm& /*problem*/, const Case& test, runner::Scalars& scalars) {
  if (test.data == Data::kUsual || test.data == Data::kOutliers) scalars[Norm::kEpsilon] = 1.0 / 32;
}

std::string_view difference(const Norm& /*problem*/, const Case& test) {
  return test.data == Data::kConstant ? "a constant input need not give exactly the bias" : "";
}

}  // namespace

Rules<Norm> rules(const Norm& /*problem*/) {
  return {.allowed = allowed, .shape = shape, .scale = scale, .difference = difference};
}

}  // namespace glassdnn::tests
