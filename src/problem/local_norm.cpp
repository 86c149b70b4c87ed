#include "problem/local_norm.h"

#include <cmath>

#include "base/error.h"

namespace glassdnn {

void LocalNorm::validate_parameters() const {
  GLASSDNN_REQUIRE(window >= 1 && window <= kLargestWindow, "the window {} is not between 1 and {}",
                   window, kLargestWindow);
  GLASSDNN_REQUIRE(bias >= 1e-5, "k is {}, below 1e-5", bias);
  GLASSDNN_REQUIRE(power >= 0.01, "the power beta is {}, below 0.01", power);
  GLASSDNN_REQUIRE(!std::isnan(strength), "the strength alpha is NaN");
}

void Lrn::validate() const {
  require_rank("x", x, 2, kMaxRank);
  Mapping::validate();
  validate_parameters();
}

void Lcn::validate() const {
  require_rank("x", x, 4, 5);
  Mapping::validate();
  validate_parameters();
  if (means.present()) require_like("means", means, "x", x);
  if (!dmeans.present()) return;
  GLASSDNN_REQUIRE(direction == Direction::kBackward, "the forward pass has no dmeans");
  require_like("dmeans", dmeans, "x", x);
  require_output("dmeans", dmeans);
}

Uses Lcn::uses(ScalarValues /*scalars*/) const {
  using enum Use::Role;
  return uses_without_y(
      {{kMeans, "means", means, kInput}, {kDmeans, "dmeans", dmeans, result_role(accumulates)}});
}

}  // namespace glassdnn
