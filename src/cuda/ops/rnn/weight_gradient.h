// The weight gradient, which needs no loop over time: each matrix is one GEMM over all rows.
#pragma once

#include "cuda/gpu.h"
#include "cuda/ops/rnn/gemm.h"
#include "problem/rnn.h"

namespace glassdnn::cuda::rnn {

size_t weight_gradient_workspace(const Rnn& problem, const GemmTarget& device);
Launcher prepare_weight_gradient(const Rnn& problem, const GemmTarget& device, Gpu& gpu);

}  // namespace glassdnn::cuda::rnn
