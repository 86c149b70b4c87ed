// The descriptors that let clients plan ahead of time: device properties and kernel caches.

#include <map>
#include <mutex>

#include "api/backend/selection.h"
#include "api/backend/stored.h"
#include "api/handle.h"
#include "cpu/cpu_device.h"
#include "cuda/absent_gpu.h"
#include "graph/program_plan.h"

namespace glassdnn::api::backend {
namespace {

Device& device_like(const DeviceDescription& description) {
  if (description.kind == DeviceKind::kCpu) return cpu::cpu_device();
  Device& present = default_device();
  if (present.description() == description) return present;
  // Devices live as long as the process.
  static auto* const kAbsent = new std::map<std::vector<char>, cuda::AbsentGpu>();
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  return kAbsent->try_emplace(write_device(description), description).first->second;
}

Device& device_at(int ordinal) {
  Device& usual = default_device();
  if (usual.description().kind == DeviceKind::kCuda) return cuda::gpu_at(ordinal);
  GLASSDNN_REQUIRE(ordinal == 0, "the device's ID is {}, but the only device is the CPU", ordinal);
  return usual;
}

constexpr std::array kPropertiesAttributes{
    optional<&DeviceProperties::ordinal>(GLASSDNN_ATTR(DEVICEPROP_DEVICE_ID)),
    optional<&DeviceProperties::handle>(GLASSDNN_ATTR(DEVICEPROP_HANDLE)),
    optional<&DeviceProperties::json>(GLASSDNN_ATTR(DEVICEPROP_JSON_REPRESENTATION)),
};

// Stands in for a GPU, to learn whether that one has every kernel of a plan.
class KernelProbe final : public cuda::AbsentGpu {
 public:
  explicit KernelProbe(cuda::Gpu& gpu) : AbsentGpu(gpu.description()), gpu_(&gpu) {}

  bool found_all() const { return found_all_; }
  cuda::Kernel load(const cuda::KernelSpec& spec) override {
    found_all_ = found_all_ && gpu_->has_loaded(spec);
    return {};
  }

 private:
  cuda::Gpu* gpu_;
  bool found_all_ = true;
};

bool is_cached(const EngineConfig& config) {
  auto* gpu = dynamic_cast<cuda::Gpu*>(config.engine->device);
  if (gpu == nullptr) return true;
  KernelProbe probe(*gpu);
  const graph::ProgramPlan plan(*config.engine->graph->program(), config.candidate, probe);
  return probe.found_all();
}

// The client's array holds the question, which is a configuration, and the count is the answer.
void get_is_cached(const State& /*cache*/, const Output& output) {
  Ref<EngineConfig> config;
  read(Input{output.name, output.type, output.room, non_null("arrayOfElements", output.elements)},
       config);
  store(output.count, is_cached(*config));
}

constexpr std::array kCacheAttributes{
    optional<&KernelCache::graph>(GLASSDNN_ATTR(KERNEL_CACHE_OPERATION_GRAPH)),
    rebuilt<&KernelCache::given_json, &KernelCache::json>(
        GLASSDNN_ATTR(KERNEL_CACHE_JSON_REPRESENTATION)),
    result<&KernelCache::size>(GLASSDNN_ATTR(KERNEL_CACHE_ENTRY_COUNT)),
    result<&KernelCache::size>(GLASSDNN_ATTR(KERNEL_CACHE_REVISION)),
    Attribute{GLASSDNN_ATTR(KERNEL_CACHE_IS_ENGINECFG_KERNEL_CACHED), false, nullptr,
              get_is_cached},
};

}  // namespace

constexpr Kind kDevicePropertiesKind =
    kind_of<DeviceProperties>(GLASSDNN_KIND(DEVICEPROP), kPropertiesAttributes);
constexpr Kind kKernelCacheKind =
    kind_of<KernelCache>(GLASSDNN_KIND(KERNEL_CACHE), kCacheAttributes);

void DeviceProperties::finalize() {
  if (!json.empty()) {
    device = &device_like(read_device(json));
  } else {
    device = handle.device != nullptr ? handle.device : &device_at(ordinal);
  }
  json = write_device(device->description());
}

void KernelCache::finalize() {
  if (!given_json.empty()) entries_ = read_kernel_cache(given_json);
  given_json = std::vector<char>();
}

void KernelCache::add(const Candidate& candidate) const {
  const std::lock_guard lock(mutex_);
  entries_.emplace(candidate.engine->number(), candidate.variant.number);
}

std::vector<char> KernelCache::json() const {
  const std::lock_guard lock(mutex_);
  return write_kernel_cache(entries_);
}

int64_t KernelCache::size() const {
  const std::lock_guard lock(mutex_);
  return std::ssize(entries_);
}

}  // namespace glassdnn::api::backend
