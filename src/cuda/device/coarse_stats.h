// Attention's stats are max + ln(sum). If the scores are huge, or all masked by a huge finite bias,
// rounding that sum loses the logarithm. The backward pass then normalizes the row afresh.
#pragma once

#include "cuda/device/divisor.h"

namespace glassdnn::cuda {

template <class Real>
class StatsPrecision {
 public:
  GLASSDNN_SHARED constexpr explicit StatsPrecision(int element_bytes)
      : least_coarse_(element_bytes == 2 ? 0x1p14 : 0x1p8),
        // Tensor cores round a score otherwise than a plain sum does.
        rounding_(element_bytes == 2   ? 0x1p-18
                  : element_bytes == 4 ? 0x1p-22
                                       : 0x1p-50) {}

  // Whether rounding the stats may have changed a probability by more than the results can hide.
  GLASSDNN_SHARED constexpr bool is_coarse(Real stats) const {
    return size_of(stats) >= least_coarse_;
  }

  // Whether coarse stats are those of keys with this maximum and sum, up to rounding. If not, a
  // sink or keys of another call hold some of the row's weight, and the stats are taken at their
  // word.
  GLASSDNN_SHARED constexpr bool accounts_for(Real stats, Real largest, Real log_sum) const {
    return stats - largest - log_sum <= size_of(stats) * rounding_;
  }

 private:
  GLASSDNN_SHARED static constexpr Real size_of(Real x) { return x < 0 ? -x : x; }

  Real least_coarse_, rounding_;
};

}  // namespace glassdnn::cuda
