#include "cuda/gemm/common/cost.h"

#include <algorithm>
#include <cmath>

namespace glassdnn::cuda {

double overlapped(double first, double second) {
  return std::sqrt(std::hypot(first * first, second * second));
}

double predict_microseconds(const WgmmaWork& work, const WgmmaCosts& costs) {
  constexpr double kMultiplyAddsPerCycle = 2048;
  constexpr double kSplitKLaunchMicroseconds = 2.15;
  constexpr double kBandwidth = WgmmaWork::kDramBytesPerMicrosecond;

  const double main_loop = work.steps * overlapped(work.step_multiply_adds / kMultiplyAddsPerCycle +
                                                       work.step_overhead_cycles,
                                                   work.step_load_cycles);
  const double cycles =
      work.is_ping_pong
          ? work.tiles * std::max(main_loop, work.stores * work.store_cycles) + work.store_cycles
          : work.tiles * (main_loop + work.store_cycles);
  const double reduction =
      work.split_k_bytes == 0
          ? 0
          : kSplitKLaunchMicroseconds + static_cast<double>(work.split_k_bytes) / kBandwidth;
  return costs.launch_microseconds + reduction +
         overlapped(cycles / costs.cycles_per_microsecond, work.dram_bytes / kBandwidth);
}

}  // namespace glassdnn::cuda
