#pragma once

#include "cuda/absent_gpu.h"
#include "cuda/runtime/kernel_loader.h"

namespace glassdnn::cuda {

// What engines see of a real GPU. It gathers the kernels that they name, to load them together.
class KernelBatch final : public AbsentGpu {
 public:
  KernelBatch(const DeviceDescription& description, int device, KernelLoader& loader)
      : AbsentGpu(description), device_(device), loader_(&loader) {}

  Kernel load(const KernelSpec& spec) override { return loader_->declare(spec, missing_); }
  void require_room(const Kernel& kernel, const LaunchShape& shape) override;

  // Until it returns, none of the kernels may be launched.
  void finish();

 private:
  int device_;
  KernelLoader* loader_;
  std::vector<KernelSpec> missing_;
  std::vector<std::pair<Kernel, LaunchShape>> cooperative_;
};

}  // namespace glassdnn::cuda
