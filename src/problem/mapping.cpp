#include "problem/mapping.h"

namespace glassdnn {

void Mapping::complete() {
  if (!y.present()) y = x;
  if (direction == Direction::kForward) return;
  if (!dy.present()) dy = y;
  if (!dx.present()) dx = x;
}

void Mapping::validate() const {
  require_input("x", x);
  require_like("y", y, "x", x);
  validate_gradients();
}

void Mapping::validate_gradients() const {
  if (direction == Direction::kForward) return require_output("y", y);
  require_like("dy", dy, "y", y);
  require_like("dx", dx, "x", x);
  require_output("dx", dx);
}

Uses Mapping::uses(ScalarValues /*scalars*/) const {
  using enum Use::Role;
  const Use::Role result = result_role(accumulates);
  if (direction == Direction::kForward) {
    return {{kX, "x", x, kInput}, {kY, "y", y, result}};
  }
  return {
      {kX, "x", x, kInput}, {kY, "y", y, kInput}, {kDy, "dy", dy, kInput}, {kDx, "dx", dx, result}};
}

Uses Mapping::uses_without_y(const Uses& more) const {
  Uses listed = uses({});
  if (direction == Direction::kBackward) listed[kY].tensor = {};
  listed.insert(listed.end(), more.begin(), more.end());
  return listed;
}

}  // namespace glassdnn
