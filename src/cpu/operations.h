// What each problem means. These functions have finished when they return.
#pragma once

#include "cpu/elements.h"
#include "plan/launcher.h"
#include "problem/activation.h"
#include "problem/kinds.h"

namespace glassdnn::cpu {

void run(const Convolution& problem, const Arguments& arguments);
void run(const BatchNorm& problem, const Arguments& arguments);
void run(const Activation& problem, const Arguments& arguments);
void run(const Pooling& problem, const Arguments& arguments);
void run(const Softmax& problem, const Arguments& arguments);
void run(const TensorAdd& problem, const Arguments& arguments);
void run(const BiasGradient& problem, const Arguments& arguments);
void run(const Arithmetic& problem, const Arguments& arguments);
void run(const Reduction& problem, const Arguments& arguments);
void run(const GroupedReduction& problem, const Arguments& arguments);
void run(const Transform& problem, const Arguments& arguments);
void run(const Im2Col& problem, const Arguments& arguments);
void run(const Lrn& problem, const Arguments& arguments);
void run(const Lcn& problem, const Arguments& arguments);
void run(const Dropout& problem, const Arguments& arguments);
void run(const AffineGrid& problem, const Arguments& arguments);
void run(const Sampler& problem, const Arguments& arguments);
void run(const Ctc& problem, const Arguments& arguments);
void run(const Pointwise& problem, const Arguments& arguments);
void run(const Norm& problem, const Arguments& arguments);
void run(const Matmul& problem, const Arguments& arguments);
void run(const Attention& problem, const Arguments& arguments);
void run(const Rnn& problem, const Arguments& arguments);
void run(const IndexedCopy& problem, const Arguments& arguments);
void run(const Resample& problem, const Arguments& arguments);
void run(const CausalConvolution& problem, const Arguments& arguments);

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
