#pragma once

#include <type_traits>

#include "cuda/gemm_engine.h"
#include "cuda/runtime/kernel.h"
#include "cuda/runtime/kernel_spec.h"
#include "plan/device.h"

namespace glassdnn::cuda {

// What CUDA engines prepare launchers for: a real GPU, or just the description of one.
class Gpu : public Device {
 public:
  std::span<const Engine* const> engines() const final;

  // Names a kernel that the launcher needs. It may be launched with all the shared memory that a
  // block can have. A real GPU hands engines a KernelBatch for this.
  virtual Kernel load(const KernelSpec& /*spec*/) { return {}; }
  virtual bool has_loaded(const KernelSpec& /*spec*/) { return false; }
  // Makes planning throw Status::kNotSupported if the launch is cooperative, and the driver has no
  // room for all its blocks at once. Callers then take the next candidate.
  virtual void require_room(const Kernel& /*kernel*/, const LaunchShape& /*shape*/) {}
};

template <class Kind>
using GpuEngine =
    std::conditional_t<std::is_same_v<Kind, Convolution> || std::is_same_v<Kind, Matmul>,
                       GemmEngine<Kind>, EngineOf<Kind, Gpu>>;

// False where there is no driver or no GPU. Any other failure to reach one throws.
bool gpu_is_present();

// The GPU of the calling thread's CUDA context, or the first GPU if the thread has none.
Gpu& current_gpu();
// By its number in the CUDA driver.
Gpu& gpu_at(int ordinal);

}  // namespace glassdnn::cuda
