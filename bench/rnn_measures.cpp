#include <cmath>
#include <random>

#include "measures.h"
#include "problem/rnn_layout.h"
#include "runner/rnn_route.h"

namespace glassdnn::bench {
namespace {

// Weights are drawn as PyTorch draws them, so that errors do not grow from step to step.
std::vector<double> period(const Rnn& problem, const Use& operand) {
  if (operand.index == Rnn::kDropoutState) return {0};
  if (operand.index != Rnn::kWeights) return {};
  std::vector<double> values(65521);
  std::mt19937_64 generator(problem.hidden);
  const double bound = 1 / std::sqrt(problem.hidden);
  std::uniform_real_distribution<double> uniform(-bound, bound);
  for (double& value : values) value = uniform(generator);
  return values;
}

// Where the first sequence's elements of an operand lie, in the order that a batch of one has.
std::vector<int64_t> offsets_of_first(const Rnn& problem, const Tensor& tensor) {
  std::vector<int64_t> offsets;
  const auto add = [&](int64_t row) {
    const int64_t width = tensor.dim(tensor.rank() - 1);
    for (int64_t i = 0; i < width; ++i) offsets.push_back(row * width + i);
  };
  const std::vector<int32_t> table = length_table(problem, runner::lengths_of(problem));
  if (tensor.rank() == 1) add(0);
  for (int64_t step = 0; tensor.rank() == 2 && step < table[0]; ++step) {
    add(problem.order == Rnn::Order::kPacked       ? table[problem.batch + step]
        : problem.order == Rnn::Order::kBatchMajor ? step
                                                   : step * problem.batch);
  }
  for (int64_t sweep = 0; tensor.rank() == 3 && sweep < problem.sweeps(); ++sweep) {
    add(sweep * problem.batch);
  }
  return offsets;
}

// Follows the first sequence. That cannot tell the weights' gradient of a larger batch, nor
// anything behind a mask that each library draws in its own way.
std::vector<Samples> samples(const Rnn& problem, const Inputs& inputs) {
  constexpr size_t kSamples = 4096;
  if (problem.drops() || problem.rows() == 0) return {};
  Rnn alone = problem;
  alone.batch = 1;
  alone.steps = runner::lengths_of(problem)[0];
  alone.order = Rnn::Order::kStepMajor;
  alone.ragged = false;
  alone.packed_rows = 0;
  const bool skips_weights = problem.pass == Rnn::Pass::kWeightGradient && problem.batch > 1;
  if (skips_weights) alone.pass = Rnn::Pass::kDataGradient;

  Arguments arguments;
  std::vector<Samples> whole;
  whole.reserve(inputs.operands.size());
  for (const Operand& operand : inputs.operands) {
    if (operand.index == Rnn::kDweights && skips_weights) continue;
    Samples& part =
        whole.emplace_back(Samples{operand.index, offsets_of_first(problem, operand.tensor), {}});
    for (const int64_t offset : part.offsets) {
      part.values.push_back(operand.is_read() ? (*operand.pattern)[offset] : 0);
    }
    arguments.operands[operand.index] = part.values.data();
  }
  runner::run_in_float64(alone, arguments);

  std::vector<Samples> outputs;
  for (const Samples& part : whole) {
    if (!inputs.operand(part.operand).is_written()) continue;
    Samples& some = outputs.emplace_back(Samples{part.operand, {}, {}});
    for (size_t i = 0; i < part.offsets.size(); i += part.offsets.size() / kSamples | 1) {
      some.offsets.push_back(part.offsets[i]);
      some.values.push_back(part.values[i]);
    }
  }
  return outputs;
}

Products products(const Rnn& problem) {
  Rnn matrices = problem;
  matrices.bias = Rnn::Bias::kNone;
  const double each = 2.0 * static_cast<double>(problem.rows()) *
                      static_cast<double>(RnnWeights(matrices).elements());
  return {problem.type, problem.allows_tf32,
          each * static_cast<double>(runner::passes_of(problem).size())};
}

}  // namespace

Measures<Rnn> measures(const Rnn& /*problem*/) { return {period, samples, products}; }

}  // namespace glassdnn::bench
