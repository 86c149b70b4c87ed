#include "cuda/runtime/kernel_loader.h"

#include <set>

#include "base/host_settings.h"
#include "base/parallel.h"
#include "base/settings.h"
#include "cuda/runtime/driver.h"
#include "cuda/runtime/embedded.h"
#include "cuda/runtime/kernel_store.h"

namespace glassdnn::cuda {

int native_architecture(int device) {
  return 10 * attribute(device, Attribute::kMajor) + attribute(device, Attribute::kMinor);
}

Target target_on(int device, int architecture) {
  return {architecture, architecture != native_architecture(device)};
}

void lift_limits(void* kernel, int device, int architecture, int shared_bytes_per_block) {
  constexpr int kStaticSharedBytes = 1;
  constexpr int kMaxDynamicSharedBytes = 8;
  constexpr int kAllowsLargeClusters = 14;  // Of 16 blocks.
  int static_bytes = 0;
  GLASSDNN_CUDA(cuKernelGetAttribute, &static_bytes, kStaticSharedBytes, kernel, device);
  GLASSDNN_CUDA(cuKernelSetAttribute, kMaxDynamicSharedBytes, shared_bytes_per_block - static_bytes,
                kernel, device);
  if (architecture >= 90)
    GLASSDNN_CUDA(cuKernelSetAttribute, kAllowsLargeClusters, 1, kernel, device);
}

Kernel KernelLoader::declare(const KernelSpec& spec, std::vector<KernelSpec>& missing) {
  const std::lock_guard lock(mutex_);
  const Kernel& kernel = modules_[spec.compilation()].kernels[spec.function()];
  if (kernel.handle() != nullptr) return kernel;
  missing.push_back(spec);
  return Kernel(&kernel);
}

void KernelLoader::load(std::span<const KernelSpec> specs) {
  if (specs.empty()) return;
  const RelaxedCapture relaxed;
  std::set<std::string> seen;
  std::vector<const KernelSpec*> compilations;
  for (const KernelSpec& spec : specs) {
    if (seen.insert(spec.compilation()).second) compilations.push_back(&spec);
  }
  parallel_for(std::ssize(compilations), kWorthAThread, [&](int64_t begin, int64_t end) {
    for (int64_t index = begin; index < end; ++index) fetch_image(*compilations[index]);
  });
  // Only the calling thread has the context.
  for (const KernelSpec& spec : specs) load_from_image(spec);
}

void KernelLoader::fetch_image(const KernelSpec& spec) {
  Module& module = module_of(spec);
  const std::lock_guard lock(module.mutex);
  if (!module.image.empty()) return;
  const DiskCache cache(settings().cache_directory, host_settings().cache_limit_bytes);
  module.image = find_image(spec, target_, embedded_pack(), cache).bytes;
}

void KernelLoader::load_from_image(const KernelSpec& spec) {
  Module& module = module_of(spec);
  const std::lock_guard module_lock(module.mutex);
  if (module.library == nullptr) {
    GLASSDNN_CUDA(cuLibraryLoadData, &module.library, module.image.data(), nullptr, nullptr, 0,
                  nullptr, nullptr, 0);
  }
  const Kernel loaded = configure(module.library, spec.function());
  const std::lock_guard lock(mutex_);
  // Another thread may have been first, and be launching it.
  Kernel& kernel = module.kernels[spec.function()];
  if (kernel.handle() == nullptr) kernel = loaded;
}

bool KernelLoader::has_loaded(const KernelSpec& spec) {
  Module& module = module_of(spec);
  const std::lock_guard lock(module.mutex);
  return module.library != nullptr;
}

KernelLoader::Module& KernelLoader::module_of(const KernelSpec& spec) {
  const std::lock_guard lock(mutex_);
  return modules_[spec.compilation()];
}

Kernel KernelLoader::configure(void* library, const std::string& function) const {
  Handle kernel = nullptr;
  GLASSDNN_CUDA(cuLibraryGetKernel, &kernel, library, function.c_str());
  // Loads it into the current context, which the first launch would otherwise do.
  Handle loaded = nullptr;
  GLASSDNN_CUDA(cuKernelGetFunction, &loaded, kernel);
  lift_limits(kernel, device_, target_.architecture, shared_bytes_per_block_);
  // An older driver could not put an early start into a graph, and any launch may be captured.
  return {kernel, target_.architecture >= 90 && driver().version >= kFirstWithGraphEdges};
}

}  // namespace glassdnn::cuda
