#include "problem/ctc.h"

#include <climits>

#include "base/error.h"

namespace glassdnn {

void Ctc::validate() const {
  require_rank("probs", x, 3, 3);
  GLASSDNN_REQUIRE(max_labels >= 0 && max_labels < INT_MAX / 2,
                   "the longest label length {} is not between 0 and {}", max_labels,
                   INT_MAX / 2 - 1);
  if (!dx.present()) return;
  require_like("gradients", dx, "probs", x);
  require_output("gradients", dx);
}

// The arrays have the batch on axis 1, as x has. There is room for the most labels.
Uses Ctc::uses(ScalarValues /*scalars*/) const {
  using enum Use::Role;
  const auto per_sample = [&](DataType type, int64_t count) {
    return array_beside(x, type, {1, batch(), std::max<int64_t>(count, 1)});
  };
  return {{kX, "x", x, kInput},
          {kDx, "dx", dx, result_role(skips_infeasible)},
          {kCosts, "costs", per_sample(x.type(), 1), kOutput},
          {kLabels, "labels", per_sample(DataType::kInt32, max_labels), kInput},
          {kLabelLengths, "label lengths", per_sample(DataType::kInt32, 1), kInput},
          {kInputLengths, "input lengths", per_sample(DataType::kInt32, 1), kInput}};
}

}  // namespace glassdnn
