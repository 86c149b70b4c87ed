#pragma once

#include "cuda/gpu.h"
#include "problem/pointwise.h"

namespace glassdnn::cuda::pointwise {

// For engines that end in a pointwise step. It needs no workspace.
Launcher prepare_pointwise(const Pointwise& problem, Gpu& gpu);

}  // namespace glassdnn::cuda::pointwise
