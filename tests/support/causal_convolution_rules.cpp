#include "tests/support/rules.h"

namespace glassdnn::tests {
namespace {

double allowed(const CausalConvolution& problem, const Output& output) {
  // The gated form's products can outgrow the integers that fp32 holds.
  const bool stays_small = !problem.is_gated() || output.largest < 0x1p18;
  if (output.exact_sums && !problem.silu && stays_small) return 0;
  if (output.index < CausalConvolution::kDw) {
    return output.usual(problem.taps() + problem.projection_taps(), 1);
  }
  const int64_t terms = problem.batch() * problem.length();
  return output.usual(terms, std::sqrt(terms));
}

}  // namespace

Rules<CausalConvolution> rules(const CausalConvolution& /*problem*/) { return {allowed}; }

}  // namespace glassdnn::tests
