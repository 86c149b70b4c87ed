#pragma once

#include <map>
#include <mutex>
#include <span>

#include "cuda/runtime/compiler.h"
#include "cuda/runtime/kernel.h"

namespace glassdnn::cuda {

// As in 90.
int native_architecture(int device);
// PTX, if the GPU is to run code for an older architecture than its own.
Target target_on(int device, int architecture);

// Lets a kernel have all the shared memory of a block, and on Hopper and later the largest
// clusters.
void lift_limits(void* kernel, int device, int architecture, int shared_bytes_per_block);

// The kernels in memory for one GPU. They belong to no context, so any context on it can run them.
class KernelLoader {
 public:
  KernelLoader(int device, Target target, int shared_bytes_per_block)
      : device_(device), target_(target), shared_bytes_per_block_(shared_bytes_per_block) {}

  // It never waits. If the kernel is not in memory, `spec` is added to `missing`, and the result is
  // good once those are loaded.
  Kernel declare(const KernelSpec& spec, std::vector<KernelSpec>& missing);
  // Finds or compiles them in parallel. Threads wait for each other only if they need the same.
  void load(std::span<const KernelSpec> specs);
  bool has_loaded(const KernelSpec& spec);

 private:
  struct Module {
    std::mutex mutex;   // For the next two.
    std::string image;  // The driver may read it as late as a first launch.
    void* library = nullptr;
    std::map<std::string, Kernel> kernels;  // Under the loader's mutex.
  };

  void fetch_image(const KernelSpec& spec);
  void load_from_image(const KernelSpec& spec);
  Module& module_of(const KernelSpec& spec);
  Kernel configure(void* library, const std::string& function) const;

  int device_;
  Target target_;
  int shared_bytes_per_block_;
  std::mutex mutex_;
  std::map<std::string, Module> modules_;
};

}  // namespace glassdnn::cuda
