#include "tests/support/known_differences.h"

#include <cmath>

#include "tests/support/rules.h"

namespace glassdnn::tests {
namespace {

std::string_view difference(const Convolution& problem, const Case& /*test*/) {
  if (problem.pass == Convolution::Pass::kFilterGradient && problem.pad != problem.pad_end) {
    return "its engine 20 gives wrong filter gradients with asymmetric padding";
  }
  if (problem.has_totals(problem.result())) return "it adds a total to what the output held";
  return {};
}

std::string_view difference(const BatchNorm& problem, const Case& test) {
  if (problem.dz.present()) return "it needs the reserve space of its own forward pass";
  if (problem.pass != BatchNorm::Pass::kTraining) return {};
  if (test.data == Data::kConstant) return "a constant input does not give exactly the bias";
  if (test.momentum == 1) return "it reads the running statistics even at momentum 1";
  if (problem.x.elements() == problem.parameters().elements()) {
    return "the running variance of a single value is NaN";
  }
  return {};
}

std::string_view difference(const Activation& problem, const Case& /*test*/) {
  if (problem.direction == Direction::kForward) return {};
  if (problem.function.kind == ActivationFunction::Kind::kElu) return "ELU's slope at 0 is 1";
  if (std::isfinite(problem.function.upper)) return "a clipped ReLU's slope at its ceiling is 1";
  return {};
}

std::string_view difference(const Pooling& problem, const Case& /*test*/) {
  if (problem.direction == Direction::kBackward) return {};
  for (int axis = 0; axis < problem.pad.size(); ++axis) {
    if (problem.pad[axis] >= problem.window[axis]) return "an empty window gives -FLT_MAX or NaN";
  }
  return {};
}

std::string_view difference(const Dropout& /*problem*/, const Case& /*test*/) {
  return "its generator, state and mask are its own";
}

std::string_view difference(const Ctc& problem, const Case& /*test*/) {
  if (!problem.softmax) return "without a softmax, a class outside the target gets p, not 0";
  if (problem.x.span() != problem.x.elements()) return "gaps in the input give NaN";
  // Only the first sample has all the frames and labels.
  if (problem.batch() > 1) return "an empty target costs 0, and later frames are not written";
  return {};
}

std::string_view difference(const Reduction& /*problem*/, const Case& test) {
  return test.data == Data::kNonFinite ? "terms that are not finite can leave it no choice" : "";
}

std::string_view difference(const Transform& problem, const Case& /*test*/) {
  return problem.pads() && problem.y.span() != problem.y.elements() ? "it pads into gaps" : "";
}

std::string_view difference(const Lcn& problem, const Case& /*test*/) {
  if (problem.direction == Direction::kForward) return problem.accumulates ? "it ignores beta" : "";
  return problem.window % 2 == 0 ? "with an even window, dx is not the gradient" : "";
}

std::string_view difference(const AffineGrid& problem, const Case& /*test*/) {
  return problem.grid.dim(0) > 65535 ? "it fails on so large a batch" : "";
}

std::string_view difference(const Sampler& /*problem*/, const Case& test) {
  return test.data == Data::kNonFinite ? "points that are not finite are undefined" : "";
}

template <class Kind>
std::string_view difference(const Kind& problem, const Case& test) {
  if constexpr (runner::Guided<Kind>) {
    if (const auto own = rules(problem).difference) return own(problem, test);
  }
  return {};
}

}  // namespace

std::string_view known_difference(const Case& test) {
  if (test.data == Data::kFewInfinities)
    return "infinities reach results that do not depend on them";
  if (test.data == Data::kOutliers) return "it is not held to extreme values";
  return std::visit([&](const auto& kind) { return difference(kind, test); }, test.problem);
}

}  // namespace glassdnn::tests
