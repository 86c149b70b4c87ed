#include <algorithm>
#include <limits>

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

// The usual share of non-finite values would leave no result finite. Each channel gets one at most,
// in the first sample, and most are at an end of their sequence or filter.
void shape(const CausalConvolution& problem, const Draft& draft) {
  if (draft.data != Data::kNonFinite) return;
  using enum CausalConvolution::Operand;
  using Limits = std::numeric_limits<double>;
  struct Flaw {
    CausalConvolution::Operand operand;
    int halves;  // How far along the last axis.
    double value = Limits::infinity();
  };
  constexpr std::array<Flaw, 11> kFlaws{{{kX, 2},
                                         {kDy, 0},
                                         {kX, 1},
                                         {kDy, 1, Limits::quiet_NaN()},
                                         {kW, 0},
                                         {kX, 2, Limits::quiet_NaN()},
                                         {kProjection, 0},
                                         {kDy, 2, -Limits::infinity()},
                                         {kX, 0},
                                         {kBias, 0},
                                         {kX, 2, -Limits::infinity()}}};
  std::ranges::replace_if(
      draft.values, [](double value) { return !std::isfinite(value); }, 1.0);
  for (int64_t channel = 0; channel < problem.channels(); ++channel) {
    const Flaw& flaw = kFlaws[channel % kFlaws.size()];
    if (flaw.operand != draft.operand) continue;
    const Tensor tensor = problem.tensor(flaw.operand);
    const int64_t rows = tensor.rank() == 4 ? tensor.dim(2) : 1;
    const int64_t length = tensor.dim(tensor.rank() - 1);
    const int64_t row = channel * rows + channel % rows;
    draft.values[row * length + (length - 1) * flaw.halves / 2] = flaw.value;
  }
}

}  // namespace

Rules<CausalConvolution> rules(const CausalConvolution& /*problem*/) { return {allowed, shape}; }

}  // namespace glassdnn::tests
