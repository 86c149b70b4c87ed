#pragma once

#include <chrono>
#include <string>

#include "cuda/runtime/compiler.h"
#include "cuda/runtime/disk_cache.h"

namespace glassdnn::cuda {

struct StoredImage {
  enum class Origin : uint8_t { kPack, kDisk, kCompiler };
  std::string bytes;
  Origin origin;
};

// A kernel's image from the pack, the disk cache or NVRTC, in that order. For a GPU that is newer
// than NVRTC, it is PTX.
StoredImage find_image(const KernelSpec& spec, Target target, std::string_view pack,
                       const DiskCache& cache);

// For how long find_image() has been compiling so far. Threads that compile together count once.
std::chrono::nanoseconds compiling_time();

}  // namespace glassdnn::cuda
