// What each problem means. These functions have finished when they return.
#pragma once

#include "cpu/elements.h"
#include "plan/launcher.h"
#include "problem/activation.h"
#include "problem/kinds.h"

namespace glassdnn::cpu {

#define GLASSDNN_DECLARE(Kind) void run(const Kind& problem, const Arguments& arguments);
GLASSDNN_PROBLEM_KINDS(GLASSDNN_DECLARE)
#undef GLASSDNN_DECLARE

double activate(const ActivationFunction& function, double x);

// The operand that a problem with scalars kAlpha and kBeta blends its result into.
template <class Kind>
BlendedOutput blended(const Kind& problem, const View& result, const Arguments& arguments) {
  return {result, arguments.scalars[Kind::kAlpha],
          problem.accumulates ? arguments.scalars[Kind::kBeta] : 0};
}

struct MappingOperands {
  MappingOperands(const Mapping& problem, const Arguments& arguments)
      : x(problem.x, arguments.operands[Mapping::kX]),
        y(problem.y, arguments.operands[Mapping::kY]),
        dy(problem.dy, arguments.operands[Mapping::kDy]),
        result(blended(problem,
                       problem.direction == Direction::kForward
                           ? y
                           : View(problem.dx, arguments.operands[Mapping::kDx]),
                       arguments)) {}

  View x, y, dy;
  BlendedOutput result;
};

}  // namespace glassdnn::cpu
