// A model's data on a device.
#pragma once

#include <map>
#include <mutex>

#include "graph/model/array.h"
#include "plan/device.h"

namespace glassdnn::api {

// Between the host and the device, either way. It waits for the GPU's earlier work, and for itself.
void copy_and_wait(const Device& device, void* target, const void* source, size_t bytes);

// Keeps one copy of each constant on each device, for as long as a plan holds it.
class ResidentConstants {
 public:
  using Constant = std::shared_ptr<const graph::model::Bytes>;

  // The device's copy, which any stream may read.
  std::shared_ptr<const void> on(Device& device, const Constant& constant);
  void forget_unused();

 private:
  std::mutex mutex_;
  std::map<std::pair<const Device*, const void*>, std::weak_ptr<const void>> copies_;
};

}  // namespace glassdnn::api
