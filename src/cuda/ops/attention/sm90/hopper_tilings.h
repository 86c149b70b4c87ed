// Which kernels solve an attention problem on Hopper, and with what tiles.
#pragma once

#include <vector>

#include "cuda/ops/attention/sm90/hopper_parameters.h"
#include "plan/engine.h"
#include "problem/attention.h"

namespace glassdnn::cuda::attention::sweep {

constexpr int kSharedOverhead = 1024;  // For work tiles and barriers.

// In the order of their launches.
std::vector<Tiling> choose_tilings(const Attention& problem, const DeviceDescription& device);

// Whether some rows see many more columns than others do, or may at run time.
bool is_uneven(const Attention& problem);

}  // namespace glassdnn::cuda::attention::sweep
