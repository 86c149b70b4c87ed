#include "plan/gemm_cost.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace glassdnn {
namespace {

// By GemmFamily, in the order of GemmCosts' members.
// clang-format off
constexpr std::array<GemmCosts, 6> kCosts{{
    {},
    {0, 3, 1500, 0.0078125, 0, 0, 0, 0, 800, 0.5, 0, 0},
    {0, 1.276, 1960, 0.0004762, 0.004386, 0, 60, 0.1, 0, 0, 100, 3200},
    {2.5, 2.15, 1750, 0.0004883, 0, 2.74, 30, 0.01111, 0, 0, 0, 0},
    {3, 2.15, 1870, 0.0004883, 0, 2.74, 105, 0.041, 0, 0, 0, 0},
    {2.4, 2.15, 1560, 0.0004883, 0, 2, 57, 0.027, 0, 0, 0, 0},
}};
// clang-format on

// The clock by which SmRates gives DRAM's rate.
constexpr double kNominalCyclesPerMicrosecond = 1960;

// A smooth maximum, for two costs that overlap imperfectly. It exceeds the larger one slightly, and
// most when they are equal.
double overlapped(double first, double second) {
  return std::sqrt(std::hypot(first * first, second * second));
}

double cycles_of(const GemmWork& work, const GemmCosts& costs, const SmRates& rates) {
  const double peak =
      work.family == GemmFamily::kFma ? rates.fp32_multiply_adds : rates.mma_multiply_adds;
  const double math = work.multiply_adds * costs.multiply_add +
                      work.shared_bytes * costs.shared_byte + costs.step + work.extra_cycles;
  const double main_loop =
      work.steps * std::max(overlapped(math, work.lines * costs.line), work.multiply_adds / peak);
  const double store = work.results * costs.result + costs.tile;
  if (work.is_ping_pong) {
    return static_cast<double>(work.tiles) * std::max(main_loop, work.stores * store) + store;
  }
  const double busy = main_loop + store;
  const double life = busy * (1 + costs.idle_share) +
                      work.steps * costs.step_stall * 128 / work.block_threads + costs.latency;
  const auto wave = [&](int64_t blocks) {
    return blocks == 0 ? 0 : std::max(static_cast<double>(blocks) * busy, life);
  };
  const int64_t full_waves = work.tiles / work.resident_blocks;
  return static_cast<double>(full_waves) * wave(work.resident_blocks) +
         wave(work.tiles % work.resident_blocks);
}

}  // namespace

const GemmCosts& costs_of(GemmFamily family) { return kCosts.at(static_cast<size_t>(family)); }

double predict_microseconds(const GemmWork& work, const GemmCosts& costs,
                            const DeviceDescription& device) {
  const SmRates rates = device.rates();
  const double bandwidth = rates.dram_bytes * device.multiprocessors * kNominalCyclesPerMicrosecond;
  const double reduction =
      work.split_k_bytes == 0 ? 0 : costs.split_k_microseconds + work.split_k_bytes / bandwidth;
  return costs.launch_microseconds + reduction +
         overlapped(cycles_of(work, costs, rates) / costs.cycles_per_microsecond,
                    work.dram_bytes / bandwidth);
}

double pass_microseconds(int64_t launches, double bytes) {
  constexpr double kLaunchMicroseconds = 2, kBytesPerMicrosecond = 3e6;
  return kLaunchMicroseconds * static_cast<double>(launches) + bytes / kBytesPerMicrosecond;
}

}  // namespace glassdnn
