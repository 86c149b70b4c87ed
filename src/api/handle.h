#pragma once

#include <map>
#include <mutex>

#include "cudnn.h"
#include "plan/plan_cache.h"

// What a cudnnHandle_t points to.
struct cudnnContext {
  explicit cudnnContext(glassdnn::Device& device) : device(&device), plans(device) {}

  // Those for the part of the device that a stream has.
  glassdnn::PlanCache& plans_for(void* used_stream);

  glassdnn::Device* device;
  cudaStream_t stream = nullptr;
  // For the whole device. Queries go by these, since the stream may be gone or yet to be set.
  glassdnn::PlanCache plans;

 private:
  std::mutex mutex_;
  std::map<const glassdnn::Device*, glassdnn::PlanCache> share_plans_;
};

namespace glassdnn::api {

// The device of cudnnCreate, and of backend descriptors that are given no handle.
Device& default_device();

// Holds the plans of the calls that take no handle. All threads share the default device's, so its
// stream is never set.
cudnnContext& shared_handle();

}  // namespace glassdnn::api
