#include <cmath>

#include "measures.h"

namespace glassdnn::bench {
namespace {

using enum CausalConvolution::Operand;

// The gated form multiplies three filtered signals. With taps of unit gain it stays in fp16's
// range.
std::vector<double> period(const CausalConvolution& problem, const Use& operand) {
  if (operand.index != kW && operand.index != kProjection) return {};
  const int64_t taps = operand.index == kW ? problem.taps() : problem.projection_taps();
  std::vector<double> values(1021);
  for (int index = 0; double& value : values) {
    value = std::sin(index * index) * std::sqrt(2.0 / static_cast<double>(taps));
    ++index;
  }
  return values;
}

}  // namespace

Measures<CausalConvolution> measures(const CausalConvolution& /*problem*/) {
  return {.period = period};
}

}  // namespace glassdnn::bench
