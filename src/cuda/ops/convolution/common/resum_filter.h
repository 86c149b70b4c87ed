// The host's side of pixel_sum.cuh.
#pragma once

#include "cuda/gpu.h"
#include "cuda/ops/convolution/common/pixel_sum.h"
#include "problem/convolution.h"

namespace glassdnn::cuda::convolution {

// Without the addresses.
PixelSum pixel_sum_of(const Convolution& problem);
PixelSum with_addresses(PixelSum sum, const Arguments& arguments);

// Runs `launcher`, and then resum_filter.cu. The problem has no epilogue.
Launcher with_resummed_nans(const Convolution& problem, Launcher launcher, Gpu& gpu);

}  // namespace glassdnn::cuda::convolution
