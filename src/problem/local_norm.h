#pragma once

#include "problem/mapping.h"

namespace glassdnn {

// Division by a power of the energy in a window. The window of position i runs from i - behind()
// to i + ahead(); positions outside the tensor add nothing, but still count in the divisor of
// `strength`. Backward works from x and dy, and never reads y. No result may overlap an input.
struct LocalNorm : Mapping {
  static constexpr int64_t kLargestWindow = 16;

  int64_t window = 5;
  double strength = 1e-4;  // cuDNN's lrnAlpha.
  double power = 0.75;     // lrnBeta
  double bias = 2;         // lrnK

  int64_t behind() const { return (window - 1) / 2; }
  int64_t ahead() const { return window - 1 - behind(); }
  void validate_parameters() const;
  bool operator==(const LocalNorm&) const = default;

 protected:
  static constexpr auto local_norm_fields() {
    using Self = LocalNorm;
    return joined(mapping_fields(),
                  field_list(Field("window", &Self::window), Field("strength", &Self::strength),
                             Field("power", &Self::power), Field("bias", &Self::bias)));
  }
};

// Local response normalization, with the window across channels. With s = strength / window:
//   d[i]  = bias + s * (sum of x[j]^2 over i's window)
//   y[i]  = x[i] * d[i]^-power
//   g[i]  = 2 * s * power * dy[i] * x[i] * d[i]^(-power - 1)
//   dx[j] = dy[j] * d[j]^-power - x[j] * (sum of g[i] over the i whose window holds j)
struct Lrn : LocalNorm {
  static constexpr std::string_view kName = "lrn";

  static constexpr auto fields() { return local_norm_fields(); }
  void validate() const;
  bool operator==(const Lrn&) const = default;
};

// Divisive normalization, with the window on each of 2 or 3 spatial axes. With
// s = strength / window^axes, and m the means (0 if absent):
//   d[i]  = bias + s * (sum of (x[j] - m[i])^2 over i's window)
//   y and g as in Lrn
//   dx[j] = dy[j] * d[j]^-power - (sum of g[i] * (x[j] - m[i]) over the i whose window holds j)
//   dm[i] = g[i] * (sum of x[j] - m[i] over i's window)
// dmeans is optional, and is blended with alpha and beta as dx is.
struct Lcn : LocalNorm {
  static constexpr std::string_view kName = "lcn";
  enum MoreOperands { kMeans = kDx + 1, kDmeans };

  Tensor means, dmeans;

  static constexpr auto fields() {
    return joined(local_norm_fields(),
                  field_list(Field("means", &Lcn::means), Field("dmeans", &Lcn::dmeans)));
  }
  Uses uses(ScalarValues scalars) const;
  void validate() const;
  bool operator==(const Lcn&) const = default;
};

}  // namespace glassdnn
