// The host side of team_batch_norm.cu, which serves both tuned engines.
// docs/kernels/batch-norm.md explains the terms.
#pragma once

#include "cuda/gpu.h"
#include "cuda/ops/batch_norm/team_schedule.h"
#include "problem/batch_norm.h"

namespace glassdnn::cuda::batch_norm {

// Whether `test` holds for each of the problem's tensors that is present.
bool all_tensors(const BatchNorm& problem, bool (Tensor::*test)() const);

// The most elements that one access can move, where the data are contiguous for `run` elements.
int widest_vector(const BatchNorm& problem, int64_t run);

// `slicings` differ in their width only.
Offer offer_teams(const BatchNorm& problem, std::span<const Slicing> slicings,
                  const DeviceDescription& device);

Launcher prepare_teams(const BatchNorm& problem, const Schedule& schedule, Gpu& gpu);

}  // namespace glassdnn::cuda::batch_norm
