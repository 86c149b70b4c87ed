// The host side of channel.cuh.
#pragma once

#include "cuda/ops/batch_norm/operands.h"
#include "cuda/runtime/kernel_spec.h"
#include "plan/launcher.h"
#include "problem/batch_norm.h"

namespace glassdnn::cuda::batch_norm {

// The function `name` of the file of that name, with the macros that channel.cuh needs.
KernelSpec batch_norm_kernel(std::string_view name, const BatchNorm& problem);

BatchNormOperands batch_norm_operands(const Arguments& arguments, bool accumulates);

}  // namespace glassdnn::cuda::batch_norm
