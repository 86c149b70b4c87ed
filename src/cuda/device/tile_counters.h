// Shared by host and device code. cuda/runtime/tile_counters.h has the design.
#pragma once

namespace glassdnn::cuda {

constexpr int kTileCounters = 2048;
constexpr int kNoTileCounter = -1;

}  // namespace glassdnn::cuda
