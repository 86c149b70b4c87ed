#pragma once

#include "problem/fields.h"
#include "problem/mapping.h"

namespace glassdnn {

// y = scale * (x - mean) * inverse_deviation + bias, with statistics for each group of elements:
//   mean               the group's average, or 0 if `rms`
//   inverse_deviation  1 / sqrt(average of (x - mean)^2 + epsilon)
//
// `groups` counts the groups along each axis: 1 where a group spans the axis, and otherwise x's
// extent. On axis 1 it may be any divisor of that extent. For x of N x C x H x W:
//   layer and RMS norm   groups Nx1x1x1, scale 1xCxHxW (adaptive: NxCxHxW or any other broadcast)
//   instance norm        groups NxCx1x1, scale 1xCx1x1
//   group norm           groups NxGx1x1, scale 1xCx1x1
//
// Forward   writes y, and the statistics that are present. Inference leaves them out.
// Backward  writes dx, and the parameter gradients that are present, which have equal extents. It
//           reads the statistics, or recomputes them with epsilon if they are left out.
//
// Scale and bias broadcast to x, and may be left out. The statistics have the extents `groups`.
// Every tensor has its own strides and floating-point type. Arithmetic is in fp32, or in fp64 if
// some tensor is. y may be in the place of x, and dx in that of dy, if their layouts are equal.
struct Norm {
  static constexpr std::string_view kName = "norm";
  enum Operand {
    kX,
    kY,
    kDy,
    kDx,
    kScale,
    kBias,
    kMean,
    kInverseDeviation,
    kScaleGradient,
    kBiasGradient,
    kOperandCount,
  };
  enum Scalar { kEpsilon };

  Direction direction = Direction::kForward;
  Tensor x;
  Dims groups;
  bool rms = false;
  Tensor scale;
  Tensor mean, inverse_deviation;
  Tensor y, bias;                                // Forward only.
  Tensor dy, dx, scale_gradient, bias_gradient;  // Backward only.

  static constexpr auto fields() {
    using Self = Norm;
    return field_list(Field("", &Self::direction), Field("x", &Self::x),
                      Field("groups", &Self::groups), Field("rms", &Self::rms),
                      Field("scale", &Self::scale), Field("bias", &Self::bias),
                      Field("mean", &Self::mean), Field("inverse", &Self::inverse_deviation),
                      Field("y", &Self::y), Field("dy", &Self::dy), Field("dx", &Self::dx),
                      Field("dscale", &Self::scale_gradient), Field("dbias", &Self::bias_gradient));
  }
  bool is_forward() const { return direction == Direction::kForward; }
  // By Operand.
  std::array<Tensor, kOperandCount> tensors() const;
  int64_t group_size() const { return x.elements() / groups.product(); }
  DataType compute_type() const;
  // One of the parameter gradients, which is absent if both are.
  const Tensor& parameter_gradient() const {
    return scale_gradient.present() ? scale_gradient : bias_gradient;
  }
  // The same problem, where each of `groups` is 1 or x's extent. Axis 1 may become two axes.
  Norm with_whole_axes() const;
  Uses uses(ScalarValues scalars) const;
  // Without `groups`, they are the statistics' extents, or else one for each index of axis 0.
  void complete();
  void validate() const;
  bool operator==(const Norm&) const = default;
};

}  // namespace glassdnn
