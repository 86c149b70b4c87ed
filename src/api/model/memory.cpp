#include "api/model/memory.h"

#include <cstring>

#include "base/error.h"
#include "cuda/runtime/driver.h"

namespace glassdnn::api {
namespace {

bool is_host(const Device& device) { return device.description().kind == DeviceKind::kCpu; }

// The last plan may be destroyed by a thread that has no context, such as a garbage collector's.
void release(Device& device, void* memory) {
  try {
    device.enter();
  } catch (const Error&) {
    return;  // The driver has shut down, and has taken the memory along.
  }
  cuda::driver().cuMemFree_v2(memory);  // It waits for the memory's last use.
}

}  // namespace

void copy_and_wait(const Device& device, void* target, const void* source, size_t bytes) {
  if (is_host(device)) {
    std::memcpy(target, source, bytes);
    return;
  }
  // The copy is not ordered with non-blocking streams, and may return before the data arrives.
  GLASSDNN_CUDA(cuCtxSynchronize);
  GLASSDNN_CUDA(cuMemcpy, target, source, bytes);
  GLASSDNN_CUDA(cuCtxSynchronize);
}

std::shared_ptr<const void> ResidentConstants::on(Device& device, const Constant& constant) {
  if (is_host(device)) return {constant, constant->data()};
  const std::lock_guard lock(mutex_);
  std::weak_ptr<const void>& known = copies_[{&device, constant.get()}];
  if (auto copy = known.lock()) return copy;
  device.enter();
  void* data = nullptr;
  GLASSDNN_CUDA(cuMemAlloc_v2, &data, constant->size());
  // The deleter holds the constant, so that no other can take its address in the key.
  const std::shared_ptr<void> copy(data,
                                   [constant, &device](void* memory) { release(device, memory); });
  copy_and_wait(device, data, constant->data(), constant->size());
  known = copy;
  return copy;
}

void ResidentConstants::forget_unused() {
  const std::lock_guard lock(mutex_);
  std::erase_if(copies_, [](const auto& entry) { return entry.second.expired(); });
}

}  // namespace glassdnn::api
