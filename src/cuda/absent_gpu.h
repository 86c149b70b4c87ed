#pragma once

#include "base/error.h"
#include "cuda/gpu.h"
#include "plan/selection.h"

namespace glassdnn::cuda {

// A GPU of which there is only a description. Plans for it compile nothing, and cannot run.
class AbsentGpu : public Gpu {
 public:
  explicit AbsentGpu(const DeviceDescription& description) : description_(description) {}

  const DeviceDescription& description() const final { return description_; }
  void enter() final {}

  Allocation allocate(size_t /*bytes*/, void* /*stream*/) final { refuse(); }
  void fill_zero(void* /*data*/, size_t /*bytes*/, void* /*stream*/) final { refuse(); }
  void upload(void* /*data*/, std::span<const int32_t> /*words*/, void* /*stream*/) final {
    refuse();
  }
  float milliseconds(const std::function<void()>& /*enqueue*/, void* /*stream*/) final { refuse(); }

 private:
  [[noreturn]] static void refuse() {
    fail(Status::kInternalError, "an engine used the GPU while it was planning");
  }

  DeviceDescription description_;
};

// Calls a launcher whose kernels only note their launches, without a driver or any memory.
void dry_run(const Launcher& launcher);

// What a run of the candidate would launch. It compiles nothing.
std::vector<LaunchShape> launches_of(const Problem& problem, const Candidate& candidate,
                                     const DeviceDescription& device);

}  // namespace glassdnn::cuda
