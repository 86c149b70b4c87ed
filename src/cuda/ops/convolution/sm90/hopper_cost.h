// Hopper's convolutions in the terms of the GEMM cost model.
#pragma once

#include "plan/engine.h"
#include "problem/convolution.h"

namespace glassdnn::cuda::convolution::hopper {

// What the busiest SM does.
struct Workload {
  int64_t tiles = 0;
  int64_t steps = 0;              // For each tile.
  int64_t tile_accumulators = 0;  // Of one tile.
  int64_t step_k = 0;             // The K of one step.
  int64_t step_lines = 0;         // 128-byte lines that a step fetches from L2.
  int64_t prologue_lines = 0;     // Those that a prologue would rewrite in each step.
  int64_t stores = 1;             // How often a tile is written: once for each stride phase.
  // Filter gradients:
  bool adds_across_cluster = false;
  size_t partial_bytes = 0;  // Of the whole launch.
};

// With the split-K workspace and the prediction of that work.
Variant variant_of(int number, const Convolution& problem, const Workload& work,
                   const DeviceDescription& device);

// The time to move the problem's tensors through memory, over the time to multiply them.
double memory_to_math_ratio(const Convolution& problem);

}  // namespace glassdnn::cuda::convolution::hopper
