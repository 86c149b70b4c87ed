#pragma once

#include "problem/fields.h"

namespace glassdnn {

// y = relu(scale * (x - mean) / sqrt(variance + epsilon) + bias + z), where z and the ReLU are
// optional. Scale, bias, the statistics and their gradients are dense arrays of parameter_type(),
// aligned to their element only.
//
// Training  takes mean and variance from x. Where those pointers are not null, it saves the mean
//           and the inverse standard deviation, and moves the running mean and the running unbiased
//           variance by `momentum` toward the batch's (never reading them if momentum is 1).
// Inference uses the running statistics.
// Backward  keeps dy only where y > 0 if `relu`, writes that to dz if present, and gives dx and the
//           gradients of scale and bias. It reads y only if `relu`, and never the bias.
//
// y or dx becomes alpha * value + beta * itself; it is read only if `accumulates`. The parameter
// gradients have their own two factors, and are read only if that beta is not 0.
struct BatchNorm {
  static constexpr std::string_view kName = "batch_norm";
  enum class Pass : uint8_t { kTraining, kInference, kBackward };
  enum Operand {
    kX,
    kY,
    kZ,
    kDy,
    kDx,
    kDz,
    kScale,
    kBias,
    kRunningMean,
    kRunningVariance,
    kSavedMean,
    kSavedInverseDeviation,
    kScaleGradient,
    kBiasGradient,
  };
  enum Scalar { kAlpha, kBeta, kParameterAlpha, kParameterBeta, kEpsilon, kMomentum };

  Pass pass = Pass::kTraining;
  Tensor x, y, z;
  Tensor dy, dx, dz;
  // Statistics over the batch axis alone, with parameters in channels-first order.
  bool per_activation = false;
  // The parameters of `per_activation` are in channels-last order instead.
  bool channels_last_parameters = false;
  bool relu = false;
  // Forward only. Otherwise the ReLU turns NaN into 0.
  bool propagates_nan = false;
  // Backward without saved statistics.
  bool recomputes_statistics = false;
  bool accumulates = false;

  static constexpr auto fields() {
    using Self = BatchNorm;
    return field_list(Field("", &Self::pass), Field("x", &Self::x), Field("y", &Self::y),
                      Field("z", &Self::z), Field("dy", &Self::dy), Field("dx", &Self::dx),
                      Field("dz", &Self::dz), Field("per_activation", &Self::per_activation),
                      Field("nhwc_parameters", &Self::channels_last_parameters),
                      Field("relu", &Self::relu), Field("nan", &Self::propagates_nan),
                      Field("recomputes", &Self::recomputes_statistics),
                      Field("accumulates", &Self::accumulates));
  }
  DataType parameter_type() const { return compute_type_of(x.type()); }
  // The layout of scale, bias and the statistics, which broadcasts to x.
  Tensor parameters() const;
  Uses uses(ScalarValues scalars) const;
  void complete();
  void validate() const;
  bool operator==(const BatchNorm&) const = default;
};

constexpr std::array<std::string_view, 3> names_of(BatchNorm::Pass) {
  return {"train", "infer", "bwd"};
}

}  // namespace glassdnn
