#pragma once

#include <chrono>
#include <string>

#include "cuda/runtime/compiler.h"
#include "cuda/runtime/disk_cache.h"
#include "cuda/runtime/kernel_pack.h"

namespace glassdnn::cuda {

struct StoredImage {
  enum class Origin : uint8_t { kPack, kDisk, kCompiler };
  std::string bytes;
  Origin origin;
};

// A kernel's name in the disk cache, and what NVRTC makes: PTX, for a GPU that is newer than NVRTC.
struct CacheEntry {
  std::string name;
  Target target;
};

CacheEntry cache_entry(const KernelSpec& spec, Target target);

// A kernel's image from the pack, the disk cache or NVRTC, in that order. Once the process has
// compiled for two seconds in all, standard error says why it waits.
StoredImage find_image(const KernelSpec& spec, Target target, const Pack& pack,
                       const DiskCache& cache);

// For how long find_image() has been compiling so far. Threads that compile together count once.
std::chrono::nanoseconds compiling_time();

}  // namespace glassdnn::cuda
