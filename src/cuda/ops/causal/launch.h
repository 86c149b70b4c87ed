// What the engines of causal convolution share on the host.
#pragma once

#include "cuda/gpu.h"
#include "cuda/ops/causal/parameters.h"
#include "problem/causal_convolution.h"

namespace glassdnn::cuda::causal {

// Bounds the workspace, and the serial sums of the kernel that adds it up.
constexpr int64_t kMostParts = 8192;

// The kernel of `name`.cu, with the macros of values.cuh.
KernelSpec kernel_of(const std::string& name, const CausalConvolution& problem, int vector);

// For a line that is cut into `parts`.
size_t workspace_of(const CausalConvolution& problem, int parts);

// Runs `main`, and then for a backward pass adds up its partial sums.
Launcher launcher_of(const CausalConvolution& problem, int parts, Gpu& gpu,
                     std::function<void(const Operands&, void* stream)> main);

}  // namespace glassdnn::cuda::causal
