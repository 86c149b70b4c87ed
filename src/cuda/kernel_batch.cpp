#include "cuda/kernel_batch.h"

#include "cuda/share.h"

namespace glassdnn::cuda {

void KernelBatch::require_room(const Kernel& kernel, const LaunchShape& shape) {
  if (shape.cooperative) cooperative_.emplace_back(kernel, shape);
}

void KernelBatch::finish() {
  loader_->load(missing_);
  for (const auto& [kernel, shape] : cooperative_) {
    const int64_t blocks = shape.grid[0] * shape.grid[1] * shape.grid[2];
    const int room = occupancy_of(device_, kernel, shape) * description().multiprocessors;
    if (blocks > room) {
      fail(Status::kNotSupported, "a cooperative launch has {} blocks, but only {} fit", blocks,
           room);
    }
  }
}

}  // namespace glassdnn::cuda
