// A persistent kernel's blocks claim their tiles from a counter, which must be 0 at the start. A
// workspace arrives uninitialized, and clearing it would take a launch. So each kernel has an array
// of counters in its own module, and every launch leaves its counter at 0 again.
#pragma once

#include "cuda/runtime/kernel.h"

namespace glassdnn::cuda {

// The index of a counter that no concurrent launch of the kernel has. Launches in one stream share
// theirs. A captured launch keeps its own for good, since its graph may run on any stream. When
// they are used up, the result is kNoTileCounter.
int take_tile_counter(const Kernel& kernel, void* stream);

}  // namespace glassdnn::cuda
