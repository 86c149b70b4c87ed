#include <algorithm>

#include "problem/rnn_layout.h"
#include "runner/rnn_route.h"
#include "tests/support/rules.h"

namespace glassdnn::tests {
namespace {

// The spacing above 1 of what products take and the reserve space holds, if shorter than fp32.
double short_epsilon(const Rnn& problem) {
  if (problem.type == DataType::kBFloat16) return 0x1p-7;
  return problem.type == DataType::kFloat16 || problem.allows_tf32 ? 0x1p-10 : 0;
}

// Each layer rounds a few times by half the spacing. The weights are small enough for earlier
// steps' errors to fade.
double allowed(const Rnn& problem, const Output& output) {
  if (output.index == Rnn::kDropoutState) return 0;
  const int64_t terms =
      std::max({problem.rows(), problem.inputs, problem.gates() * problem.hidden});
  return output.usual(terms, 1) +
         short_epsilon(problem) * static_cast<double>(2 + problem.layers) * output.largest;
}

void shape_weights(const Rnn& problem, Values& values) {
  // Rounding must not carry a ReLU across its kink, so there the biases dominate.
  const bool needs_margin = problem.cell == Rnn::Cell::kRelu && short_epsilon(problem) > 0;
  const double scale =
      (needs_margin ? 0.125 : 1) / std::sqrt(std::max(problem.inputs, problem.hidden));
  for (double& value : values) value *= scale;
  for (int64_t sweep = 0; sweep < problem.sweeps(); ++sweep) {
    const auto bias = RnnWeights(problem).of(sweep).input_bias;
    for (int64_t unit = 0; bias && unit < problem.gates() * problem.hidden; ++unit) {
      double& value = values[*bias + unit];
      value = needs_margin ? std::copysign(1, value) : value / scale;
    }
  }
}

// With Data::kMasked, the rows past each sequence's end are NaN.
void shape_sequences(const Rnn& problem, const Draft& draft) {
  if (draft.data != Data::kMasked) return;
  const std::vector<int32_t> lengths = runner::lengths_of(problem);
  const int64_t width = std::ssize(draft.values) / problem.rows();
  const bool is_batch_major = problem.order == Rnn::Order::kBatchMajor;
  for (int64_t i = 0; i < std::ssize(draft.values); ++i) {
    const int64_t row = i / width;
    const int64_t step = is_batch_major ? row % problem.steps : row / problem.batch;
    const int64_t sequence = is_batch_major ? row / problem.steps : row % problem.batch;
    draft.values[i] = step < lengths[sequence] ? draft.random.real() : std::nan("");
  }
}

void shape(const Rnn& problem, const Draft& draft) {
  if (draft.operand == Rnn::kWeights) shape_weights(problem, draft.values);
  if (draft.operand == Rnn::kX || draft.operand == Rnn::kDy) shape_sequences(problem, draft);
  if (draft.operand == Rnn::kDropoutState) {
    // The seed, and a count of calls that is about to carry.
    std::ranges::fill(draft.values, 0);
    std::ranges::copy(std::array{12345.0, -7.0, -1.0, 3.0}, draft.values.begin());
  }
}

void scale(const Rnn& /*problem*/, const Case& test, runner::Scalars& scalars) {
  scalars[Rnn::kPadding] = test.scaled ? -0.5 : 0;
}

std::string_view difference(const Rnn& problem, const Case& test) {
  if (problem.drops()) return "it draws another mask";
  return test.data == Data::kMasked ? "it multiplies the padding" : "";
}

}  // namespace

Rules<Rnn> rules(const Rnn& /*problem*/) { return {allowed, shape, scale, difference}; }

}  // namespace glassdnn::tests
