#pragma once

#include <set>
#include <span>
#include <vector>

#include "plan/engine.h"

// The JSON that clients store. Each document names its format and version, and has a checksum.
// Reading throws NOT_SUPPORTED for another library's document or a later version, and BAD_PARAM for
// a damaged one.

namespace glassdnn::api::backend {

struct StoredPlan {
  DeviceDescription device;
  int engine = 0, variant = 0;
  int64_t workspace_bytes = 0;
  std::vector<std::vector<int64_t>> graph;  // The rows of a GraphRecord.
  int32_t multiprocessors = 0;              // The client's target, or 0.
};

std::vector<char> write_plan(const StoredPlan& plan);
StoredPlan read_plan(std::span<const char> json);

std::vector<char> write_device(const DeviceDescription& device);
DeviceDescription read_device(std::span<const char> json);

// Pairs of an engine's and a variant's number.
using CacheEntries = std::set<std::pair<int, int>>;

std::vector<char> write_kernel_cache(const CacheEntries& entries);
CacheEntries read_kernel_cache(std::span<const char> json);

}  // namespace glassdnn::api::backend
