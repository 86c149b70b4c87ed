#include "cuda/ops/batch_norm/channel.h"

#include "base/format.h"
#include "cuda/walk/strided_walk.h"

namespace glassdnn::cuda::batch_norm {

KernelSpec batch_norm_kernel(std::string_view name, const BatchNorm& problem) {
  const Tensor& z = problem.pass == BatchNorm::Pass::kBackward ? problem.dz : problem.z;
  return KernelSpec(format("cuda/ops/batch_norm/{}.cu", name), std::string(name))
      .with("ELEMENT", problem.x.type())
      .with("PASS", static_cast<int>(problem.pass))
      .with("RELU", problem.relu)
      .with("PROPAGATES_NAN", problem.propagates_nan)
      .with("HAS_Z", z.present());
}

BatchNormOperands batch_norm_operands(const Arguments& arguments, bool accumulates) {
  using enum BatchNorm::Operand;
  using enum BatchNorm::Scalar;
  const auto& data = arguments.operands;
  const auto& scalars = arguments.scalars;
  return {.x = data[kX],
          .y = data[kY],
          .z = data[kZ],
          .dy = data[kDy],
          .dx = data[kDx],
          .dz = data[kDz],
          .scale = data[kScale],
          .bias = data[kBias],
          .running_mean = data[kRunningMean],
          .running_variance = data[kRunningVariance],
          .saved_mean = data[kSavedMean],
          .saved_inverse_deviation = data[kSavedInverseDeviation],
          .scale_gradient = data[kScaleGradient],
          .bias_gradient = data[kBiasGradient],
          .blend = blend_of<BatchNorm>(arguments, accumulates),
          .parameter_blend = {scalars[kParameterAlpha], scalars[kParameterBeta]},
          .epsilon = scalars[kEpsilon],
          .momentum = scalars[kMomentum]};
}

}  // namespace glassdnn::cuda::batch_norm
