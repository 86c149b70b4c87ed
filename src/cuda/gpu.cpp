#include "cuda/gpu.h"

#include <map>
#include <mutex>

#include "base/error.h"
#include "cuda/runtime/driver.h"
#include "cuda/runtime/kernel_loader.h"

namespace glassdnn::cuda {
namespace {

// Values of CUdevice_attribute.
enum class Attribute : uint8_t {
  kMultiprocessors = 16,
  kL2Bytes = 38,
  kMajor = 75,
  kMinor = 76,
  kSharedBytesPerMultiprocessor = 81,
  kSharedBytesPerBlock = 97,
};

int attribute(int device, Attribute which) {
  int value = 0;
  GLASSDNN_CUDA(cuDeviceGetAttribute, &value, static_cast<int>(which), device);
  return value;
}

int native_architecture(int device) {
  return 10 * attribute(device, Attribute::kMajor) + attribute(device, Attribute::kMinor);
}

int multiprocessors_to_use(int device) {
  const int own = attribute(device, Attribute::kMultiprocessors);
  const int limit = settings().multiprocessors;
  return limit == 0 ? own : std::min(own, limit);
}

DeviceDescription describe(int device) {
  const int native = native_architecture(device);
  const int wanted = settings().architecture;
  GLASSDNN_REQUIRE(wanted <= native, "GLASSDNN_ARCH is {}, but the GPU is sm_{}", wanted, native);
  GLASSDNN_REQUIRE(wanted != 90 || native == 90, "GLASSDNN_ARCH is 90, whose code sm_{} cannot run",
                   native);
  // An older architecture brings its smaller shared memory, and so its own tiles.
  const auto shared_bytes = [&](Attribute which, int reserved_kibibytes) {
    const int own = attribute(device, which);
    if (wanted == 0 || wanted >= std::min(native, 90)) return own;
    const int kibibytes = wanted < 80 ? 64 : (wanted == 80 ? 164 : 100) - reserved_kibibytes;
    return std::min(own, kibibytes << 10);
  };
  return {
      .kind = DeviceKind::kCuda,
      .architecture = wanted == 0 ? native : wanted,
      .multiprocessors = multiprocessors_to_use(device),
      .shared_bytes_per_block = shared_bytes(Attribute::kSharedBytesPerBlock, 1),
      .shared_bytes_per_multiprocessor = shared_bytes(Attribute::kSharedBytesPerMultiprocessor, 0),
      .l2_bytes = attribute(device, Attribute::kL2Bytes)};
}

using Event = std::unique_ptr<void, Result (*)(Handle)>;

Event record_event(void* stream) {
  Handle handle = nullptr;
  GLASSDNN_CUDA(cuEventCreate, &handle, 0);
  Event event(handle, driver().cuEventDestroy_v2);
  GLASSDNN_CUDA(cuEventRecord, handle, stream);
  return event;
}

class PhysicalGpu final : public Gpu {
 public:
  explicit PhysicalGpu(int device)
      : device_(device),
        description_(describe(device)),
        loader_(
            device,
            {description_.architecture, description_.architecture != native_architecture(device)},
            description_.shared_bytes_per_block) {}

  const DeviceDescription& description() const override { return description_; }
  Kernel load(const KernelSpec& spec) override { return loader_.load(spec); }
  bool has_loaded(const KernelSpec& spec) override { return loader_.has_loaded(spec); }
  void enter() override { ensure_context(device_); }

  Allocation allocate(size_t bytes, void* stream) override {
    Handle data = nullptr;
    GLASSDNN_CUDA(cuMemAllocFromPoolAsync, &data, bytes, pool(), stream);
    return {data, [stream](void* freed) { driver().cuMemFreeAsync(freed, stream); }};
  }

  void fill_zero(void* data, size_t bytes, void* stream) override {
    GLASSDNN_CUDA(cuMemsetD8Async, data, 0, bytes, stream);
  }

  void upload(void* data, std::span<const int32_t> words, void* stream) override {
    int capture = 0;
    GLASSDNN_CUDA(cuStreamIsCapturing, stream, &capture);
    if (capture == 0) {
      return GLASSDNN_CUDA(cuMemcpyHtoDAsync_v2, data, words.data(), words.size_bytes(), stream);
    }
    // A captured copy would read the host's memory at each replay; a fill holds its own value.
    for (size_t index = 0; index < words.size(); ++index) {
      GLASSDNN_CUDA(cuMemsetD32Async, static_cast<int32_t*>(data) + index, words[index], 1, stream);
    }
  }

  float milliseconds(const std::function<void()>& enqueue, void* stream) override {
    const Event start = record_event(stream);
    enqueue();
    const Event stop = record_event(stream);
    float elapsed = 0;
    GLASSDNN_CUDA(cuEventSynchronize, stop.get());
    GLASSDNN_CUDA(cuEventElapsedTime, &elapsed, start.get(), stop.get());
    return elapsed;
  }

 private:
  // A pool of our own: the default one gives its memory back at every synchronization, and its
  // settings are the client's.
  Handle pool() {
    constexpr int kReleaseThreshold = 4;
    constexpr uint64_t kKeptBytes = 64 << 20;
    const std::lock_guard lock(pool_mutex_);
    if (pool_ == nullptr) {
      const RelaxedCapture relaxed;
      const PoolProperties properties{.device = device_};
      GLASSDNN_CUDA(cuMemPoolCreate, &pool_, &properties);
      GLASSDNN_CUDA(cuMemPoolSetAttribute, pool_, kReleaseThreshold, &kKeptBytes);
    }
    return pool_;
  }

  int device_;
  DeviceDescription description_;
  KernelLoader loader_;
  std::mutex pool_mutex_;
  Handle pool_ = nullptr;
};

}  // namespace

bool gpu_is_present() { return find_driver() != nullptr; }

Gpu& current_gpu() {
  ensure_context(0);
  int device = 0;
  GLASSDNN_CUDA(cuCtxGetDevice, &device);
  return gpu_at(device);
}

Gpu& gpu_at(int ordinal) {
  int unused = 0;
  GLASSDNN_REQUIRE(
      driver().cuDeviceGetAttribute(&unused, static_cast<int>(Attribute::kMajor), ordinal) == 0,
      "the CUDA driver has no GPU number {}", ordinal);
  // Never destroyed: the driver may be gone by the time that static destructors run.
  static auto* const kGpus = new std::map<int, PhysicalGpu>();
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  return kGpus->try_emplace(ordinal, ordinal).first->second;
}

}  // namespace glassdnn::cuda
