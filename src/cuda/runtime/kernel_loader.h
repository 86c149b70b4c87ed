#pragma once

#include <map>
#include <mutex>

#include "cuda/runtime/compiler.h"
#include "cuda/runtime/kernel.h"

namespace glassdnn::cuda {

// Lets a kernel have all the shared memory of a block, and on Hopper and later the largest
// clusters.
void lift_limits(void* kernel, int device, int architecture, int shared_bytes_per_block);

// The kernels in memory for one GPU. They belong to no context, so any context on it can run them.
class KernelLoader {
 public:
  KernelLoader(int device, Target target, int shared_bytes_per_block)
      : device_(device), target_(target), shared_bytes_per_block_(shared_bytes_per_block) {}

  // Threads that ask for different compilations do not wait for each other.
  Kernel load(const KernelSpec& spec);
  bool has_loaded(const KernelSpec& spec);

 private:
  struct Module {
    std::mutex mutex;
    std::string image;  // The driver may read it as late as a first launch.
    void* library = nullptr;
    std::map<std::string, Kernel> kernels;
  };

  Module& module_of(const KernelSpec& spec);
  Kernel configure(void* library, const std::string& function) const;

  int device_;
  Target target_;
  int shared_bytes_per_block_;
  std::mutex mutex_;
  std::map<std::string, Module> modules_;
};

}  // namespace glassdnn::cuda
