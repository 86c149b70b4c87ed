#include "problem/batch_norm.h"

#include "base/error.h"
#include "problem/broadcast.h"

namespace glassdnn {

Tensor BatchNorm::parameters() const {
  Dims dims = per_activation ? x.dims() : per_channel_dims(x);
  dims[0] = 1;
  const Tensor dense = channels_last_parameters ? Tensor::channels_last(parameter_type(), dims)
                                                : Tensor::channels_first(parameter_type(), dims);
  return dense.with_alignment(size_of(parameter_type()));
}

void BatchNorm::complete() {
  if (!y.present() && (pass != Pass::kBackward || relu)) y = x;
  if (pass != Pass::kBackward) return;
  if (!dy.present()) dy = x;
  if (!dx.present()) dx = x;
}

void BatchNorm::validate() const {
  require_input("x", x);
  GLASSDNN_REQUIRE(x.rank() >= 2 && x.rank() <= 5, "x ({}) needs 2 to 5 dimensions", to_string(x));
  const auto require_result = [this](std::string_view name, const Tensor& tensor) {
    require_like(name, tensor, "x", x);
    require_output(name, tensor);
  };
  if (pass == Pass::kBackward) {
    require_like("dy", dy, "x", x);
    if (relu) require_like("y", y, "x", x);
    require_result("dx", dx);
    if (dz.present()) require_result("dz", dz);
  } else {
    if (z.present()) require_like("z", z, "x", x);
    require_result("y", y);
  }
}

Uses BatchNorm::uses(ScalarValues scalars) const {
  using enum Use::Role;
  const Tensor parameters = this->parameters();
  if (pass == Pass::kBackward) {
    const Tensor saved = recomputes_statistics ? Tensor() : parameters;
    const Use::Role gradient = result_role(scalars[kParameterBeta] != 0);
    return {{kX, "x", x, kInput},
            {kY, "y", relu ? y : Tensor(), kInput},
            {kDy, "dy", dy, kInput},
            {kDx, "dx", dx, result_role(accumulates)},
            {kDz, "dz", dz, kOutput},
            {kScale, "scale", parameters, kInput},
            // The API asks for it with an activation.
            {kBias, "bias", relu ? parameters : Tensor(), kInput},
            {kSavedMean, "saved mean", saved, kInput},
            {kSavedInverseDeviation, "saved inverse deviation", saved, kInput},
            {kScaleGradient, "scale gradient", parameters, gradient},
            {kBiasGradient, "bias gradient", parameters, gradient}};
  }
  const bool trains = pass == Pass::kTraining;
  const Use::Role running = trains ? result_role(scalars[kMomentum] != 1) : kInput;
  const Tensor saved = trains ? parameters : Tensor();
  return {{kX, "x", x, kInput},
          {kY, "y", y, result_role(accumulates)},
          {kZ, "z", z, kInput},
          {kScale, "scale", parameters, kInput},
          {kBias, "bias", parameters, kInput},
          {kRunningMean, "running mean", parameters, running},
          {kRunningVariance, "running variance", parameters, running},
          {kSavedMean, "saved mean", saved, kOutput},
          {kSavedInverseDeviation, "saved inverse deviation", saved, kOutput}};
}

}  // namespace glassdnn
