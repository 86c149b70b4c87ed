#pragma once

#include "cudnn.h"
#include "plan/plan_cache.h"

// What a cudnnHandle_t points to.
struct cudnnContext {
  explicit cudnnContext(glassdnn::Device& device) : device(&device), plans(device) {}

  glassdnn::Device* device;
  cudaStream_t stream = nullptr;
  glassdnn::PlanCache plans;
};

namespace glassdnn::api {

// The device of cudnnCreate, and of backend descriptors that are given no handle.
Device& default_device();

// Holds the plans of the calls that take no handle. All threads share the default device's, so its
// stream is never set.
cudnnContext& shared_handle();

}  // namespace glassdnn::api
