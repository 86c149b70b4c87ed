// Predicted times of GEMM kernels. Engines rank their variants by these, and never time anything.
#pragma once

#include <cstddef>

namespace glassdnn::cuda {

// A smooth maximum, for two costs that overlap imperfectly. It exceeds the larger one slightly, and
// most when they are equal.
double overlapped(double first, double second);

// What a family of wgmma kernels costs, fitted to the times of its variants on an H100 SXM. Only
// the order of the predictions matters, so they need not be fitted again for another clock.
struct WgmmaCosts {
  double launch_microseconds;
  double cycles_per_microsecond;
};

// What the busiest SM does in a persistent wgmma kernel.
struct WgmmaWork {
  static constexpr double kDramBytesPerMicrosecond = 3.0e6;

  double tiles;
  double steps;  // Along K, for each tile.
  double step_multiply_adds;
  double step_overhead_cycles;
  double step_load_cycles;  // From L2.
  double store_cycles;      // Of a tile.
  // Ping-pong hides a tile's stores behind the next tile's MMAs. Cooperative warpgroups cannot.
  bool is_ping_pong;
  double stores = 1;  // How often a tile is written.
  // Of the whole launch:
  double dram_bytes;
  size_t split_k_bytes;
};

double predict_microseconds(const WgmmaWork& work, const WgmmaCosts& costs);

}  // namespace glassdnn::cuda
