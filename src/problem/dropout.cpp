#include "problem/dropout.h"

#include <cmath>

#include "base/error.h"

namespace glassdnn {

uint32_t Dropout::threshold() const {
  return static_cast<uint32_t>(std::lround(probability * 65536));
}

void Dropout::complete() {
  if (!y.present()) y = x;
}

void Dropout::validate() const {
  require_input("the input", x);
  require_like("the output", y, "the input", x);
  require_output("of dropout", y);
  GLASSDNN_REQUIRE(probability >= 0 && probability <= 1,
                   "the dropout probability {} is not between 0 and 1", probability);
}

Uses Dropout::uses(ScalarValues /*scalars*/) const {
  using enum Use::Role;
  const bool draws = direction == Direction::kForward;
  return {
      {kX, "x", x, kInput},
      {kY, "y", y, kOutput},
      {kMask, "mask", array_beside(x, DataType::kUint8, {mask_bytes()}), draws ? kOutput : kInput},
      {kState, "state", draws ? DropoutState::words() : Tensor(), kBoth}};
}

}  // namespace glassdnn
