#pragma once

#include <limits>

#include "problem/mapping.h"

namespace glassdnn {

struct ActivationFunction {
  enum class Kind : uint8_t { kIdentity, kRelu, kSigmoid, kTanh, kElu, kSwish };

  Kind kind = Kind::kIdentity;
  // ReLU is min(x, upper) above `lower`, and lower + coefficient * (x - lower) elsewhere.
  double lower = 0;
  double upper = std::numeric_limits<double>::infinity();
  // ReLU's slope, ELU's alpha or swish's beta.
  double coefficient = 0;
  // Otherwise ReLU turns NaN into `lower`.
  bool propagates_nan = false;

  static constexpr auto fields() {
    using Self = ActivationFunction;
    return field_list(Field("", &Self::kind), Field("lower", &Self::lower),
                      Field("upper", &Self::upper), Field("coefficient", &Self::coefficient),
                      Field("nan", &Self::propagates_nan));
  }
  void validate() const;
  bool is_identity() const { return kind == Kind::kIdentity; }
  bool operator==(const ActivationFunction&) const = default;
};

constexpr std::array<std::string_view, 6> names_of(ActivationFunction::Kind) {
  return {"identity", "relu", "sigmoid", "tanh", "elu", "swish"};
}

// y = function(x). The result may be in the place of an input of the same layout.
struct Activation : Mapping {
  static constexpr std::string_view kName = "activation";

  ActivationFunction function;

  static constexpr auto fields() {
    return joined(mapping_fields(), field_list(Field("act", &Activation::function)));
  }
  void validate() const;
  bool operator==(const Activation&) const = default;
};

}  // namespace glassdnn
