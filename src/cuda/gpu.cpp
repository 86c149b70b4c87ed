#include "cuda/gpu.h"

#include <list>
#include <map>
#include <mutex>

#include "base/error.h"
#include "cuda/kernel_batch.h"
#include "cuda/runtime/driver.h"
#include "cuda/runtime/event.h"
#include "cuda/runtime/kernel_loader.h"
#include "cuda/runtime/scratch_memory.h"
#include "cuda/runtime/uploader.h"
#include "cuda/share.h"

namespace glassdnn::cuda {
namespace {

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
      .multiprocessors = attribute(device, Attribute::kMultiprocessors),
      .shared_bytes_per_block = shared_bytes(Attribute::kSharedBytesPerBlock, 1),
      .shared_bytes_per_multiprocessor = shared_bytes(Attribute::kSharedBytesPerMultiprocessor, 0),
      .l2_bytes = attribute(device, Attribute::kL2Bytes),
      .launches_cooperatively = attribute(device, Attribute::kCooperativeLaunch) != 0};
}

class Hardware;

// A GPU that is there, as much of it as some contexts have.
class PhysicalGpu final : public Gpu {
 public:
  PhysicalGpu(Hardware& hardware, const DeviceDescription& description)
      : hardware_(&hardware), description_(description) {}

  const DeviceDescription& description() const override { return description_; }
  Device& share_for(void* stream) override;
  Device& limited_to(int multiprocessors) override;
  std::vector<Launcher> prepare(std::span<const Assignment> assignments) override;
  bool has_loaded(const KernelSpec& spec) override;
  void enter() override;
  Allocation allocate(size_t bytes, void* stream) override;
  void upload(void* data, std::span<const int32_t> words, void* stream) override;

  void fill_zero(void* data, size_t bytes, void* stream) override {
    GLASSDNN_CUDA(cuMemsetD8Async, data, 0, bytes, stream);
  }

  float milliseconds(const std::function<void()>& enqueue, void* stream) override {
    const Event start(stream, Event::kTimed);
    enqueue();
    return Event(stream, Event::kTimed).milliseconds_since(start);
  }

 private:
  Hardware* hardware_;
  DeviceDescription description_;
};

// What all shares of one GPU have in common.
class Hardware {
 public:
  explicit Hardware(int ordinal)
      : device(ordinal),
        description(describe(ordinal)),
        loader(ordinal, target_on(ordinal, description.architecture),
               description.shared_bytes_per_block),
        scratch(ordinal),
        whole(share_like(process_share(ordinal, description))) {}

  PhysicalGpu& share_for(void* stream) {
    // Asking the driver about a context takes much longer than naming it.
    struct Last {
      const Hardware* hardware;
      ContextId context;
      PhysicalGpu* share;
    };
    thread_local Last last{};
    ensure_context(device);
    const ContextId context = context_id_of(stream);
    if (last.hardware != this || last.context != context)
      last = {this, context, &look_up(context, stream)};
    return *last.share;
  }

  PhysicalGpu& share_with(DeviceDescription part, int multiprocessors) {
    part.multiprocessors = multiprocessors;
    const std::lock_guard lock(mutex_);
    return share_like(part);
  }

 private:
  PhysicalGpu& look_up(ContextId context, void* stream) {
    const std::lock_guard lock(mutex_);
    PhysicalGpu*& share = by_context_[context];
    if (share == nullptr) {
      const auto part = stream_share(device, description, stream);
      share = part ? &share_like(*part) : &whole;
    }
    return *share;
  }

  PhysicalGpu& share_like(DeviceDescription part) {
    if (const int limit = settings().multiprocessors; limit != 0) {
      part.multiprocessors = std::min(part.multiprocessors, limit);
    }
    const auto found = std::ranges::find(shares_, part, &PhysicalGpu::description);
    return found != shares_.end() ? *found : shares_.emplace_back(*this, part);
  }

  std::mutex mutex_;
  std::list<PhysicalGpu> shares_;
  std::map<ContextId, PhysicalGpu*> by_context_;

 public:
  const int device;
  const DeviceDescription description;
  KernelLoader loader;
  ScratchMemory scratch;
  Uploader uploader;
  PhysicalGpu& whole;
};

Device& PhysicalGpu::share_for(void* stream) { return hardware_->share_for(stream); }
bool PhysicalGpu::has_loaded(const KernelSpec& spec) { return hardware_->loader.has_loaded(spec); }
void PhysicalGpu::enter() { ensure_context(hardware_->device); }

Device& PhysicalGpu::limited_to(int multiprocessors) {
  if (multiprocessors == 0 || multiprocessors >= description_.multiprocessors) return *this;
  // Hopper's GEMMs take SMs in pairs.
  return hardware_->share_with(description_, std::max(multiprocessors, 2));
}

std::vector<Launcher> PhysicalGpu::prepare(std::span<const Assignment> assignments) {
  KernelBatch batch(description_, hardware_->device, hardware_->loader);
  std::vector<Launcher> launchers = batch.prepare(assignments);
  batch.finish();
  return launchers;
}

Allocation PhysicalGpu::allocate(size_t bytes, void* stream) {
  return hardware_->scratch.allocate(bytes, stream);
}

void PhysicalGpu::upload(void* data, std::span<const int32_t> words, void* stream) {
  hardware_->uploader.upload(data, words, stream);
}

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
  static auto* const kGpus = new std::map<int, Hardware>();
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  return kGpus->try_emplace(ordinal, ordinal).first->second.whole;
}

}  // namespace glassdnn::cuda
