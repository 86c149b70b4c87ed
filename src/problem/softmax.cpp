#include "problem/softmax.h"

#include "base/error.h"

namespace glassdnn {

void Softmax::validate() const {
  Mapping::validate();
  GLASSDNN_REQUIRE(x.rank() >= 2, "x ({}) has no channel axis", to_string(x));
}

Uses Softmax::uses(ScalarValues scalars) const {
  Uses listed = Mapping::uses(scalars);
  if (direction == Direction::kBackward) listed[kX].tensor = {};
  return listed;
}

}  // namespace glassdnn
