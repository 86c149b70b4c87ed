// Compiles kernels into the cache, together with other processes that do the same.
#pragma once

#include <span>

#include "cuda/runtime/kernel_store.h"

namespace glassdnn::warm {

struct Job {
  cuda::KernelSpec spec;
  cuda::CacheEntry entry;
};

struct Tally {
  int compiled = 0, by_others = 0, failed = 0;
};

// In order, on every core, with a progress bar. A kernel that fails is reported, and stops no
// other.
Tally fill_cache(std::span<const Job> jobs, const cuda::DiskCache& cache);

}  // namespace glassdnn::warm
