// The part of the general engine that others use where they cannot fuse the parameter gradients.
#pragma once

#include "cuda/gpu.h"
#include "problem/norm.h"

namespace glassdnn::cuda::norm {

// The problem has whole axes, statistics and a parameter gradient.
size_t parameter_gradients_workspace(const Norm& problem, const DeviceDescription& device);
Launcher prepare_parameter_gradients(const Norm& problem, Gpu& gpu);

}  // namespace glassdnn::cuda::norm
