#include "cuda/share.h"

#include <algorithm>
#include <memory>

#include "cuda/runtime/driver.h"
#include "cuda/runtime/kernel_loader.h"

namespace glassdnn::cuda {
namespace {

Handle context_of(void* stream) {
  const Driver& api = driver();
  Handle context = nullptr, green = nullptr;
  const Result result = api.cuStreamGetCtx(stream, &context);
  // Before CUDA 13, that refuses the stream of a green context.
  if (result != 0 && api.cuStreamGetGreenCtx != nullptr &&
      api.cuStreamGetGreenCtx(stream, &green) == 0 && green != nullptr) {
    GLASSDNN_CUDA(cuCtxFromGreenCtx, &context, green);
  } else {
    check(result, "cuStreamGetCtx");
  }
  return context;
}

// While this lives, the thread is in the device's primary context if its own is on another GPU.
class Visit {
 public:
  explicit Visit(int device) : device_(device) {
    ensure_context(device);
    int current = 0;
    GLASSDNN_CUDA(cuCtxGetDevice, &current);
    if (current == device) return;
    Handle primary = nullptr;
    GLASSDNN_CUDA(cuCtxGetCurrent, &home_);
    GLASSDNN_CUDA(cuDevicePrimaryCtxRetain, &primary, device);
    GLASSDNN_CUDA(cuCtxSetCurrent, primary);
  }
  ~Visit() {
    if (home_ == nullptr) return;
    driver_->cuCtxSetCurrent(home_);
    driver_->cuDevicePrimaryCtxRelease_v2(device_);
  }
  Visit(const Visit&) = delete;
  Visit& operator=(const Visit&) = delete;

 private:
  const Driver* driver_ = &driver();
  int device_;
  Handle home_ = nullptr;
};

// Occupancy is a question about a kernel. The driver compiles this one, so it needs no NVRTC.
constexpr const char* kProbe =
    ".version 7.8\n.target sm_90\n.address_size 64\n.visible .entry probe() { ret; }\n";

// The largest cluster of blocks that each fill an SM. No kernel of ours needs more.
int query_cluster_limit(int device, const DeviceDescription& description, void* stream) {
  const int most = description.cluster_limit;
  if (description.architecture < 90) return most;
  const RelaxedCapture relaxed;
  Handle library = nullptr, kernel = nullptr;
  const Result result =
      driver().cuLibraryLoadData(&library, kProbe, nullptr, nullptr, 0, nullptr, nullptr, 0);
  // Compiling PTX can be switched off, and engines can do without clusters.
  if (result != 0 && result != kOutOfMemory) return 1;
  check(result, "cuLibraryLoadData");
  const std::unique_ptr<void, Result (*)(Handle)> owner(library, driver().cuLibraryUnload);
  GLASSDNN_CUDA(cuLibraryGetKernel, &kernel, library, "probe");
  lift_limits(kernel, device, description.architecture, description.shared_bytes_per_block);
  const LaunchConfig config{
      .grid = {static_cast<unsigned>(most), 1, 1},
      .block = {1024, 1, 1},
      .shared_bytes = static_cast<unsigned>(description.shared_bytes_per_block),
      .stream = stream};
  // Older drivers take only a function, which is of the current context as the null stream is.
  if (stream == nullptr) GLASSDNN_CUDA(cuKernelGetFunction, &kernel, kernel);
  int size = 0;
  GLASSDNN_CUDA(cuOccupancyMaxPotentialClusterSize, &size, kernel, &config);
  return std::clamp(size, 1, most);
}

// A driver that is too old to say counts as a yes.
bool may_be_under_mps(int device) {
  int enabled = 0;
  return driver().cuDeviceGetAttribute(&enabled, static_cast<int>(Attribute::kMpsEnabled),
                                       device) != 0 ||
         enabled != 0;
}

}  // namespace

ContextId context_id_of(void* stream) {
  ContextId id = 0;
  GLASSDNN_CUDA(cuCtxGetId, context_of(stream), &id);
  return id;
}

// The attributes count only the SMs that MIG or MPS leave.
DeviceDescription process_share(int device, DeviceDescription description) {
  // A large GPU of our own has every size that engines use, and the query costs a compilation.
  if (description.architecture < 90 ||
      (description.multiprocessors >= 100 && !may_be_under_mps(device)))
    return description;
  const Visit visit(device);
  const int limit = query_cluster_limit(device, description, nullptr);
  if (limit < description.largest_cluster()) description.cluster_limit = limit;
  return description;
}

std::optional<DeviceDescription> stream_share(int device, DeviceDescription description,
                                              void* stream) {
  DeviceResource resource;
  const auto ask = driver().cuCtxGetDevResource;
  // It fails where there are no green contexts.
  if (ask == nullptr || ask(context_of(stream), &resource, DeviceResource::kMultiprocessors) != 0)
    return {};
  const auto count = static_cast<int>(resource.multiprocessors);
  if (count == 0 || count >= description.multiprocessors) return {};
  description.multiprocessors = count;
  description.cluster_limit = query_cluster_limit(device, description, stream);
  return description;
}

int occupancy_of(int device, const Kernel& kernel, const LaunchShape& shape) {
  const Visit visit(device);
  const RelaxedCapture relaxed;
  Handle function = nullptr;
  GLASSDNN_CUDA(cuKernelGetFunction, &function, kernel.handle());
  int blocks = 0;
  GLASSDNN_CUDA(cuOccupancyMaxActiveBlocksPerMultiprocessor, &blocks, function, shape.threads,
                shape.shared_bytes);
  return blocks;
}

}  // namespace glassdnn::cuda
