#include "api/handle.h"

#include <map>
#include <mutex>

#include "api/arguments.h"
#include "api/guard.h"
#include "api/preload.h"
#include "base/log.h"
#include "cpu/cpu_device.h"
#include "cuda/gpu.h"
#include "cuda/runtime/driver.h"
#include "glassdnn.h"

glassdnn::PlanCache& cudnnContext::plans_for(void* used_stream) {
  glassdnn::Device& part = device->share_for(used_stream);
  if (&part == device) return plans;
  const std::lock_guard lock(mutex_);
  return share_plans_.try_emplace(&part, part).first->second;
}

namespace glassdnn::api {
namespace {

Device& device_of(DeviceKind kind) {
  if (kind == DeviceKind::kCpu) return cpu::cpu_device();
  if (!cuda::gpu_is_present()) {
    fail(Status::kNotInitialized,
         "the cuda device was asked for, but there is no NVIDIA driver or no GPU");
  }
  return cuda::current_gpu();
}

// Says where a device that nobody asked for may disappoint.
void announce(const Device& device) {
  if (settings().device) return;
  const int architecture = device.description().architecture;
  if (device.description().kind == DeviceKind::kCpu) {
    tell_once(
        format("computing on the CPU, which takes host pointers only, because {}. "
               "GLASSDNN_DEVICE=cpu hides this line.",
               cuda::why_no_gpu()));
  } else if (architecture < 75 || architecture / 10 == 10) {
    tell_once(
        format("expect to be slower than cuDNN on this sm_{} GPU, for which glassdnn has no "
               "tuned kernels of its own. GLASSDNN_DEVICE=cuda hides this line.",
               architecture));
  }
}

}  // namespace

Device& default_device() {
  if (const auto chosen = settings().device) return device_of(*chosen);
  return device_of(cuda::gpu_is_present() ? DeviceKind::kCuda : DeviceKind::kCpu);
}

cudnnContext& shared_handle() {
  Device& device = default_device();
  // Never destroyed: clients call us from their own static destructors.
  static auto* const kHandles = new std::map<Device*, cudnnContext>();
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  const auto [entry, is_new] = kHandles->try_emplace(&device, device);
  if (is_new) announce(device);
  return entry->second;
}

extern "C" {

cudnnStatus_t cudnnCreate(cudnnHandle_t* handle) {
  return guard(__func__, [&] {
    non_null("handle", handle);
    Device& device = default_device();
    announce(device);
    *handle = new cudnnContext(preloaded(device));
  });
}

cudnnStatus_t glassdnnCreateOnDevice(cudnnHandle_t* handle, glassdnnDevice_t device) {
  return guard(__func__, [&] {
    non_null("handle", handle);
    const bool on_cpu = checked_enum("device", device, GLASSDNN_DEVICE_CPU) == GLASSDNN_DEVICE_CPU;
    settings();  // A bad environment fails here, as in cudnnCreate, rather than in a later call.
    *handle = new cudnnContext(preloaded(device_of(on_cpu ? DeviceKind::kCpu : DeviceKind::kCuda)));
  });
}

// Makes no CUDA call, since clients may get here after the driver has shut down.
cudnnStatus_t cudnnDestroy(cudnnHandle_t handle) { return destroy(handle); }

cudnnStatus_t glassdnnGetDevice(cudnnHandle_t handle, glassdnnDevice_t* device) {
  return guard(__func__, [&] {
    const bool on_cpu = deref("handle", handle).device->description().kind == DeviceKind::kCpu;
    deref("device", device) = on_cpu ? GLASSDNN_DEVICE_CPU : GLASSDNN_DEVICE_CUDA;
  });
}

cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, cudaStream_t streamId) {
  return guard(__func__, [&] { deref("handle", handle).stream = streamId; });
}

cudnnStatus_t cudnnGetStream(cudnnHandle_t handle, cudaStream_t* streamId) {
  return guard(__func__, [&] { deref("streamId", streamId) = deref("handle", handle).stream; });
}

// The only error that the API defines here is overflow in persistent batch normalization, which
// our statistics do not suffer.
cudnnStatus_t cudnnQueryRuntimeError(cudnnHandle_t handle, cudnnStatus_t* rstatus,
                                     cudnnErrQueryMode_t mode, cudnnRuntimeTag_t* /*tag*/) {
  return guard(__func__, [&] {
    Device& device = *deref("handle", handle).device;
    non_null("rstatus", rstatus);
    if (checked_enum("mode", mode, CUDNN_ERRQUERY_BLOCKING) == CUDNN_ERRQUERY_BLOCKING) {
      device.enter();
      device.milliseconds([] {}, handle->stream);
    }
    *rstatus = CUDNN_STATUS_SUCCESS;
  });
}

}  // extern "C"
}  // namespace glassdnn::api
