#include "cuda/engines.h"
#include "cuda/ops/batch_norm/team_batch_norm.h"

namespace glassdnn::cuda::batch_norm {
namespace {

// A slice is one channel's plane of every image.
std::vector<Slicing> slicings_of(const BatchNorm& problem) {
  const int64_t plane = problem.x.spatial_dims().product();
  const int vector_size = widest_vector(problem, plane);
  return {{.channels_last = false,
           .vector_size = vector_size,
           .rows = problem.x.dim(0),
           .row_vectors = problem.x.dim(1) * plane / vector_size,
           .width = plane / vector_size}};
}

Offer offer(const BatchNorm& problem, const DeviceDescription& device) {
  if (problem.per_activation) return Offer::decline("the statistics are per activation");
  if (!all_tensors(problem, &Tensor::is_channels_first)) {
    return Offer::decline("a tensor is not dense and channels-first");
  }
  return offer_teams(problem, slicings_of(problem), device);
}

Launcher prepare(const BatchNorm& problem, int /*variant*/, Gpu& gpu) {
  return prepare_teams(problem, choose_schedule(problem, slicings_of(problem), gpu.description()),
                       gpu);
}

}  // namespace

const Engine& channels_first_batch_norm() {
  static const GpuEngine<BatchNorm> kEngine({2, "channels_first_batch_norm", Tier::kMma}, offer,
                                            prepare);
  return kEngine;
}

}  // namespace glassdnn::cuda::batch_norm
