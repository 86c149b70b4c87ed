// Attention's stats are max + ln(sum). If the scores are huge, or all masked by a huge finite bias,
// rounding that sum loses the logarithm. Such stats are called coarse, and the backward pass
// normalizes their row again.
#pragma once

#include "cuda/device/divisor.h"

namespace glassdnn::cuda {

template <class Real>
class StatsPrecision {
 public:
  GLASSDNN_SHARED constexpr explicit StatsPrecision(int element_bytes)
      : least_coarse_(element_bytes == 2 ? 0x1p14 : 0x1p8),
        // The tolerance for a score, which tensor cores round differently from FMAs.
        rounding_(element_bytes == 2   ? 0x1p-18
                  : element_bytes == 4 ? 0x1p-22
                                       : 0x1p-50) {}

  // Whether rounding the stats may have changed a probability by more than the results' precision.
  GLASSDNN_SHARED constexpr bool is_coarse(Real stats) const {
    return size_of(stats) >= least_coarse_;
  }

  // Whether coarse stats match this maximum and sum of the keys, up to rounding. If not, a sink or
  // another call's keys hold some of the row's weight, and the stats are used as given.
  GLASSDNN_SHARED constexpr bool accounts_for(Real stats, Real largest, Real log_sum) const {
    return stats - largest - log_sum <= size_of(stats) * rounding_;
  }

 private:
  GLASSDNN_SHARED static constexpr Real size_of(Real x) { return x < 0 ? -x : x; }

  Real least_coarse_, rounding_;
};

}  // namespace glassdnn::cuda
