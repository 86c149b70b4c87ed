#pragma once

#include "plan/engine.h"

namespace glassdnn::cuda::matmul {

// For an engine of another kind that has a Matmul among its steps. Throws if none accepts it.
Candidate best_candidate(const Problem& product, const DeviceDescription& device,
                         bool copies_operands = true);

}  // namespace glassdnn::cuda::matmul
