// What the two Winograd engines share.
#pragma once

#include <string>

#include "cuda/ops/convolution/winograd/winograd_parameters.h"
#include "plan/engine.h"
#include "problem/convolution.h"

namespace glassdnn::cuda::convolution::winograd {

// Why neither can serve the problem, or nothing.
std::string why_unsupported(const Convolution& problem);

// Where TF32 is no faster than fp32, as on GeForce cards, fewer multiplications beat tensor cores.
Offer offer_with(size_t workspace_bytes, const Convolution& problem,
                 const DeviceDescription& device);

WinogradTensor view_of(const Tensor& tensor);

// Which of the first two columns of squares that start at `left` + 2n begins an aligned pair, or
// -1.
int aligned_pair(const Tensor& tensor, int left);

}  // namespace glassdnn::cuda::convolution::winograd
