// Host code that the attention engines of all tiers share.
#pragma once

#include "cuda/ops/attention/common/parameters.h"
#include "cuda/runtime/kernel_spec.h"
#include "plan/launcher.h"
#include "problem/attention.h"

namespace glassdnn::cuda::attention {

AttentionParameters parameters_of(const Attention& problem, const Arguments& arguments);

// With the macros of sample.cuh. Lengths, windows, ragged offsets, sinks and the choice of outputs
// are run-time arguments, and so make no new kernel.
KernelSpec attention_kernel(std::string file, std::string function, const Attention& problem);

// For a kernel that touches no scores, and so serves every option.
KernelSpec attention_kernel(std::string file, std::string function, DataType type);

// For a kernel whose tiles of dbias have these extents.
BiasGradientShape bias_gradient_shape(const Attention& problem, int rows, int columns);

// Why the tensor-core engines cannot take the problem, or an empty string. They load rows in
// 16-byte vectors, and need 16-bit elements, head sizes in multiples of 8 up to 256, and
// aligned, dense rows.
std::string why_unsupported_by_tensor_cores(const Attention& problem);

}  // namespace glassdnn::cuda::attention
