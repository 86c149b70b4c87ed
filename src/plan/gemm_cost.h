// The cost model of every GEMM and dense convolution kernel. Engines rank their variants by it, and
// never time anything. `glassdnn-kernels fit` fits its constants.
#pragma once

#include <cstdint>

#include "plan/device_description.h"

namespace glassdnn {

// Kernels that share one set of constants.
enum class GemmFamily : uint8_t { kNone, kFma, kMma, kWgmma, kWgmmaIm2col, kWgmmaFilter };

// What the busiest SM does in one launch.
struct GemmWork {
  GemmFamily family = GemmFamily::kNone;
  // Ping-pong hides a tile's stores behind the next tile's MMAs. Otherwise only other resident
  // blocks can.
  bool is_ping_pong = false;
  int resident_blocks = 1;
  int block_threads = 128;
  int64_t tiles = 0;
  double steps = 0;  // Along K, for each tile.

  // Of a step:
  double multiply_adds = 0;  // TF32's count twice. On FMA, every instruction counts.
  double shared_bytes = 0;
  double lines = 0;         // Of 128 bytes, from L2.
  double extra_cycles = 0;  // For work on the operands that the MMAs do not hide.

  // Of a tile, weighted by what the epilogue does with each.
  double results = 0;
  double stores = 1;  // How often the tile is written.

  // Of the whole launch:
  double dram_bytes = 0;
  double split_k_bytes = 0;
};

// A cost of 0 does not apply to the family.
struct GemmCosts {
  double launch_microseconds = 0;
  double split_k_microseconds = 0;  // For the second kernel's launch.
  double cycles_per_microsecond = 0;
  // Cycles for each of these:
  double multiply_add = 0;
  double shared_byte = 0;
  double line = 0;
  double step = 0;
  double result = 0;
  double tile = 0;
  // A block also waits, and other resident blocks can use that time: a share of its busy cycles,
  // these cycles in each step of one warpgroup, and these once.
  double idle_share = 0;
  double step_stall = 0;
  double latency = 0;
};

// Fitted to an H100 SXM. Other cards differ from it by their SmRates alone.
const GemmCosts& costs_of(GemmFamily family);

double predict_microseconds(const GemmWork& work, const GemmCosts& costs,
                            const DeviceDescription& device);
inline double predict_microseconds(const GemmWork& work, const DeviceDescription& device) {
  return predict_microseconds(work, costs_of(work.family), device);
}

// Memory-bound kernels around a GEMM, which read and write `bytes` in all.
double pass_microseconds(int64_t launches, double bytes);

}  // namespace glassdnn
