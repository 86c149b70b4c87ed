#include <algorithm>
#include <cmath>

#include "tests/support/rules.h"

namespace glassdnn::tests {
namespace {

// The spacing of numbers just above 1.
double epsilon_of(DataType type) {
  constexpr std::array kEpsilons{0x1p-23, 0x1p-52, 0x1p-10, 0x1p-7};
  return is_integer(type) ? 0 : kEpsilons[static_cast<size_t>(type)];
}

double allowed_for_epilogue(const Output& output) {
  return 8 * output.epsilon * std::max(output.largest, 1.0);
}

double allowed(const Convolution& problem, const Output& output) {
  using enum ActivationFunction::Kind;
  const double terms = problem.flops() / 2 / static_cast<double>(problem.result().elements());
  const double error = allowed_for_product(problem, problem.result(), problem.type(),
                                           problem.allows_tf32, terms, output);
  const bool keeps_integers =
      problem.activation.kind == kIdentity || problem.activation.kind == kRelu;
  return keeps_integers ? error : std::max(error, allowed_for_epilogue(output));
}

double allowed(const BatchNorm& problem, const Output& output) {
  using enum BatchNorm::Operand;
  if (output.data == Data::kConstant && output.index == kY) return 0;
  const int64_t terms = problem.x.elements() / problem.parameters().elements();
  const bool is_total = output.index == kScaleGradient || output.index == kBiasGradient;
  const double scale = is_total ? std::sqrt(terms) : 1;
  const bool is_mean = output.index == kSavedMean || output.index == kRunningMean;
  if (output.data != Data::kLargeMean || is_mean) return output.usual(terms, scale);
  // Rounding the mean moves every x - mean. In fp32 this allows 0.07% of the output's scale.
  return output.usual(terms, scale) +
         2 * kLargeMean * output.epsilon * std::max(output.largest, scale);
}

double allowed(const Activation& /*problem*/, const Output& output) { return output.usual(1, 1); }

double allowed(const TensorAdd& /*problem*/, const Output& output) { return output.usual(1, 1); }

double allowed(const Pooling& problem, const Output& output) {
  return output.usual(problem.window.product(), 1);
}

double allowed(const Softmax& problem, const Output& output) {
  const int64_t terms =
      problem.per_instance ? problem.x.elements() / problem.x.dim(0) : problem.x.dim(1);
  // Probabilities shrink as the classes grow in number, and their logarithms do not.
  return output.usual(terms, problem.logarithm ? 1 : 0);
}

double allowed(const BiasGradient& problem, const Output& output) {
  const int64_t terms = problem.x.elements() / problem.y.elements();
  return output.exact_sums ? 0 : output.usual(terms, std::sqrt(terms));
}

double allowed(const Arithmetic& /*problem*/, const Output& output) { return output.usual(1, 1); }

double allowed(const Reduction& problem, const Output& output) {
  if (output.index == Reduction::kIndices || (problem.chooses() && !problem.accumulates)) return 0;
  if (problem.operation != Reduction::Operation::kAdd) return output.usual(problem.terms(), 1);
  return output.exact_sums ? 0 : output.usual(problem.terms(), std::sqrt(problem.terms()));
}

double allowed(const Transform& problem, const Output& output) {
  return problem.accumulates ? output.usual(1, 1) : 0;
}

double allowed(const Im2Col& /*problem*/, const Output& /*output*/) { return 0; }

double allowed(const LocalNorm& problem, const Output& output) {
  return output.usual(problem.window * problem.window, 1);
}

double allowed(const Dropout& /*problem*/, const Output& output) {
  return output.index == Dropout::kY ? output.usual(1, 1) : 0;
}

double allowed(const AffineGrid& problem, const Output& output) {
  if (problem.direction == Direction::kForward) return output.usual(1, 1);
  const int64_t terms = problem.grid.dim(1) * problem.grid.dim(2);
  return output.usual(terms, std::sqrt(terms));
}

// At worst, every point meets one pixel.
double allowed(const Sampler& problem, const Output& output) {
  if (output.index == Sampler::kDgrid) return output.usual(problem.x.dim(1), 1);
  return output.usual(output.index == Mapping::kDx ? problem.y.spatial_dims().product() : 1, 1);
}

// Each frame rounds a logarithm that grows to the cost, and its error is the gradient's.
double allowed(const Ctc& problem, const Output& output) {
  const auto frames = static_cast<double>(problem.frames());
  if (output.index == Ctc::kCosts) return output.usual(problem.frames(), frames);
  const double cost = frames * (1 + std::log(problem.classes()));
  return output.epsilon * (64 + std::sqrt(frames) * cost) * std::max(output.largest, 1.0);
}

double allowed(const runner::Guided auto& problem, const Output& output) {
  return rules(problem).allowed(problem, output);
}

}  // namespace

double allowed_for_product(const Fusion& fusion, const Tensor& result, DataType type,
                           bool allows_tf32, double terms, const Output& output) {
  const double pointwise = fusion.expression.empty() ? 0 : output.usual(1, 1);
  if (output.exact_sums || is_integer(type)) return pointwise;
  // A sum of products of uniform numbers has a standard deviation of a third of this.
  const double scale = std::sqrt(terms) + 2;
  // Tensor cores truncate, so their error grows with the number of terms, not with its root.
  const double summation = output.epsilon * (4 + terms / 8);
  const bool rounds_inputs = allows_tf32 && type == DataType::kFloat32;
  // The reference does not round a prologue's result.
  const double rounding =
      (rounds_inputs ? 0x1p-8 : 0) + (fusion.prologue.empty() ? 0 : 2 * epsilon_of(type));
  // The errors of a total's terms are independent.
  const auto side = static_cast<size_t>(output.index - Fusion::kFirstSideOutput);
  const int64_t summed = side < fusion.side_outputs.size()
                             ? result.elements() / fusion.side_outputs[side].elements()
                             : 1;
  return pointwise + allowed_for_epilogue(output) +
         scale * (summation + rounding) * std::sqrt(summed);
}

double tolerance(const Case& test, Numbers numbers, const Use& output, const Values& expected,
                 bool is_glassdnn) {
  double largest = 0;
  for (const double value : expected) {
    if (std::isfinite(value)) largest = std::max(largest, std::abs(value));
  }
  const DataType type = output.tensor.type();
  const Output facts{output.index, largest, epsilon_of(compute_type_of(type)),
                     numbers == Numbers::kIntegers && is_glassdnn, test.data};
  const double ours =
      std::visit([&](const auto& kind) { return allowed(kind, facts); }, test.problem);
  return is_glassdnn ? ours : 16 * ours + 2 * epsilon_of(type) * largest;
}

}  // namespace glassdnn::tests
