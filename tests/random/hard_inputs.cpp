// Gives some random cases the inputs that kernels get wrong most easily.

#include "tests/random/cases.h"

namespace glassdnn::tests {
namespace {

// An activation may turn an infinity into a number, and NaN into another.
Data hard_data(Dice& /*dice*/, const Convolution& problem, const Case& test) {
  const bool is_linear =
      problem.activation.is_identity() && problem.expression.empty() && problem.prologue.empty();
  // The legacy calls may choose Winograd.
  const bool names_engines = test.route == runner::Route::kFramework;
  return is_linear && names_engines && !is_integer(problem.type()) ? Data::kFewInfinities
                                                                   : Data::kUsual;
}

Data hard_data(Dice& /*dice*/, const Matmul& problem, const Case& /*test*/) {
  return problem.expression.empty() && problem.prologue.empty() && !is_integer(problem.type())
             ? Data::kFewInfinities
             : Data::kUsual;
}

Data hard_data(Dice& dice, const Attention& problem, const Case& /*test*/) {
  if (dice.chance(0.4)) return Data::kFewInfinities;
  if (problem.bias.present()) {
    const bool holds_lowest = problem.bias.type() != DataType::kFloat16;
    return holds_lowest && dice.chance(0.7) ? Data::kConstant : Data::kMasked;
  }
  // Anything that is added to a huge score is rounded away.
  return problem.has_slopes || problem.has_sink ? Data::kUsual : Data::kOutliers;
}

template <class Kind>
Data hard_data(Dice& /*dice*/, const Kind& /*problem*/, const Case& /*test*/) {
  return std::is_same_v<Kind, BatchNorm> || std::is_same_v<Kind, Norm> ? Data::kOutliers
                                                                       : Data::kUsual;
}

// Only a graph's tensors declare an alignment. The other calls look at the pointers.
bool declares_alignment(const Case& test) {
  return std::visit(
      [&]<class Kind>(const Kind& problem) {
        if constexpr (std::is_same_v<Kind, Matmul>) return !problem.accumulates;  // No graph does.
        return std::is_same_v<Kind, Convolution> || std::is_same_v<Kind, Attention> ||
               std::is_same_v<Kind, Norm> || std::is_same_v<Kind, Pointwise>;
      },
      test.problem);
}

}  // namespace

Case sometimes_hard(Dice& dice, Case test) {
  if (test.data == Data::kUsual && dice.chance(0.25)) {
    test.data =
        std::visit([&](const auto& kind) { return hard_data(dice, kind, test); }, test.problem);
  }
  test.overstates_alignment = declares_alignment(test) && dice.chance(0.08);
  return test;
}

}  // namespace glassdnn::tests
