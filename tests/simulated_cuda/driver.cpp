#include "cuda/runtime/driver.h"

#include <algorithm>
#include <climits>
#include <deque>
#include <map>
#include <mutex>
#include <span>
#include <utility>
#include <vector>

#include "tests/simulated_cuda/simulated_cuda.h"

namespace glassdnn::simulated {
namespace {

using cuda::Handle;

constexpr int kRelaxed = 2;

struct Context {
  int device;
  Share green;

  const Card& card() const { return kCards.at(device); }
  Share share() const {
    if (green.multiprocessors != 0) return green;
    return machine().mps_limit.multiprocessors != 0 ? machine().mps_limit
                                                    : Share{card().multiprocessors};
  }
};

constexpr auto kPrimaries = [] {
  std::array<Context, kCards.size()> all{};
  for (int device = 0; Context & each : all) each.device = device++;
  return all;
}();

thread_local const Context* context = nullptr;
thread_local int capture_mode = 0;
thread_local const char* last_reason = "";

// What a kernel is allowed on each card.
struct Allowance {
  int shared_bytes = 48 << 10;
  unsigned cluster = 8;
};
using Kernel = std::array<Allowance, kCards.size()>;

struct Objects {
  std::mutex mutex;
  std::deque<Kernel> kernels;
  std::deque<Context> green_contexts;
  bool holds_streams = false;
  std::vector<std::string_view> held_copies;
  std::map<uintptr_t, size_t> memory;
  uintptr_t next_address = uintptr_t{1} << 56;
};

// Never destroyed, since tests call the driver during exit.
Objects& objects() {
  static auto* const kObjects = new Objects;
  return *kObjects;
}

const Context* context_of(Handle stream) {
  return stream != nullptr ? static_cast<const Context*>(stream) : context;
}

int require_context() {
  return context != nullptr ? 0 : refuse(kInvalidContext, "the thread has no context");
}

// For the calls that a global capture forbids.
int require_quiet() {
  if (!machine().is_capturing || capture_mode == kRelaxed) return 0;
  return refuse(kForbiddenWhileCapturing, "a stream is being captured");
}

int allocate(Handle* data, size_t bytes) {
  GLASSDNN_DEMAND(bytes > 0);
  if (machine().is_out_of_memory) return refuse(kOutOfMemory, "out of memory");
  const std::lock_guard lock(objects().mutex);
  *data = reinterpret_cast<Handle>(objects().next_address);
  objects().memory[objects().next_address] = bytes;
  objects().next_address += (bytes / 256 + 2) * 256;
  ++machine().allocations;
  ++machine().allocations_ever;
  return require_context();
}

int release(Handle data) {
  const std::lock_guard lock(objects().mutex);
  GLASSDNN_DEMAND(objects().memory.erase(reinterpret_cast<uintptr_t>(data)) == 1);
  --machine().allocations;
  return 0;
}

int touch(const void* data, size_t bytes) {
  const std::lock_guard lock(objects().mutex);
  const auto address = reinterpret_cast<uintptr_t>(data);
  const auto after = objects().memory.upper_bound(address);
  GLASSDNN_DEMAND(after != objects().memory.begin());
  const auto [start, size] = *std::prev(after);
  GLASSDNN_DEMAND(address + bytes <= start + size);
  return require_context();
}

// Registers may allow fewer.
int64_t resident_blocks(const Context& where, unsigned threads, unsigned shared_bytes) {
  const Card& card = where.card();
  const unsigned reserved_bytes = card.reserved_shared_bytes();
  const unsigned by_memory =
      (card.shared_kib_per_multiprocessor << 10) / std::max(shared_bytes + reserved_bytes, 1U);
  return where.share().multiprocessors *
         std::min(card.threads_per_multiprocessor / threads, by_memory);
}

}  // namespace

Machine& machine() {
  static Machine only;
  return only;
}

void enter(int card) { context = &kPrimaries.at(card); }

void* enter_green(int card, Share share) {
  const std::lock_guard lock(objects().mutex);
  Context& green = objects().green_contexts.emplace_back(Context{card, share});
  context = &green;
  return &green;
}

void hold_streams() { objects().holds_streams = true; }

std::string release_streams() {
  objects().holds_streams = false;
  std::string bytes;
  for (const std::string_view source : std::exchange(objects().held_copies, {})) bytes += source;
  return bytes;
}

int refuse(Failure failure, const char* reason) {
  last_reason = reason;
  return failure;
}

extern "C" {

int cuInit(unsigned /*flags*/) { return machine().initialization; }

int cuDriverGetVersion(int* version) {
  *version = machine().version;
  return 0;
}

int cuGetErrorString(int /*result*/, const char** text) {
  *text = last_reason;
  return 0;
}

int cuDeviceGetAttribute(int* value, int attribute, int device) {
  GLASSDNN_DEMAND(device >= 0 && device < std::ssize(kCards));
  std::optional<int> known = attribute_of(kCards[device], attribute);
  if (attribute == kMultiprocessors) known = kPrimaries[device].share().multiprocessors;
  if (attribute == kCooperativeLaunch) known = machine().launches_cooperatively;
  if (attribute == kMemoryPools) known = machine().has_pools;
  if (attribute == kMpsEnabled && machine().version >= 12030)
    known = machine().mps_limit.multiprocessors != 0;
  GLASSDNN_DEMAND(known.has_value());
  *value = *known;
  return 0;
}

int cuDevicePrimaryCtxRetain(const Context** primary, int device) {
  *primary = &kPrimaries.at(device);
  return 0;
}

int cuDevicePrimaryCtxRelease_v2(int /*device*/) { return 0; }

int cuCtxGetCurrent(const Context** current) {
  *current = context;
  return 0;
}

int cuCtxSetCurrent(const Context* current) {
  context = current;
  return 0;
}

int cuCtxGetDevice(int* device) {
  if (context != nullptr) *device = context->device;
  return require_context();
}

// Contexts are never destroyed, so their addresses will do.
int cuCtxGetId(const Context* given, unsigned long long* id) {
  *id = reinterpret_cast<uintptr_t>(given);
  return 0;
}

int cuCtxGetDevResource(const Context* given, cuda::DeviceResource* resource, int type) {
  GLASSDNN_DEMAND(machine().version >= 12040 && type == 1);
  resource->multiprocessors = given->share().multiprocessors;
  return 0;
}

int cuStreamGetCtx(Handle stream, const Context** owner) {
  if (stream != nullptr && machine().version < 13000) return refuse(kNotSupported, "it is green");
  *owner = context_of(stream);
  return stream != nullptr ? 0 : require_context();
}

int cuStreamGetGreenCtx(Handle stream, Handle* green) {
  *green = stream;
  return 0;
}

int cuCtxFromGreenCtx(Handle* converted, Handle green) {
  *converted = green;
  return 0;
}

int cuStreamWaitEvent(Handle /*stream*/, Handle /*event*/, unsigned /*flags*/) {
  GLASSDNN_DEMAND(!machine().is_capturing);
  return 0;
}

int cuCtxSynchronize() { return require_quiet(); }

int cuThreadExchangeStreamCaptureMode(int* mode) {
  std::swap(*mode, capture_mode);
  return 0;
}

int cuStreamGetId(Handle stream, unsigned long long* id) {
  *id = reinterpret_cast<uintptr_t>(context_of(stream));
  return 0;
}

int cuStreamIsCapturing(Handle /*stream*/, int* status) {
  *status = machine().is_capturing ? 1 : 0;
  return 0;
}

int cuLibraryLoadData(const void** library, const char* image, int* /*options*/, void** /*values*/,
                      unsigned /*count*/, int* /*library_options*/, void** /*library_values*/,
                      unsigned /*library_count*/) {
  const bool is_ptx = std::string_view(image).starts_with(".version");
  if (!is_ptx && !is_whole_image(image)) return refuse(kInvalidImage, "the image is damaged");
  if (machine().is_out_of_memory) return refuse(kOutOfMemory, "out of memory");
  if (const int failure = require_quiet()) return failure;
  *library = image;
  ++machine().loads;
  return 0;
}

int cuLibraryUnload(Handle /*library*/) { return require_quiet(); }

int cuLibraryGetKernel(Kernel** kernel, Handle /*library*/, const char* /*name*/) {
  const std::lock_guard lock(objects().mutex);
  *kernel = &objects().kernels.emplace_back();
  return 0;
}

int cuKernelGetFunction(Handle* function, Kernel* kernel) {
  *function = kernel;
  return require_context();
}

// No kernel has static shared memory here. `glassdnn-kernels check` accounts for that.
int cuKernelGetAttribute(int* value, int /*attribute*/, Kernel* /*kernel*/, int /*device*/) {
  *value = 0;
  return 0;
}

int cuKernelSetAttribute(int attribute, int value, Kernel* kernel, int device) {
  constexpr int kMaxDynamicSharedBytes = 8, kAllowsLargeClusters = 14;
  if (attribute == kAllowsLargeClusters) {
    (*kernel)[device].cluster = value == 0 ? 8 : 16;
    return 0;
  }
  GLASSDNN_DEMAND(attribute == kMaxDynamicSharedBytes);
  GLASSDNN_DEMAND(value <= kCards[device].shared_kib_per_block << 10);
  (*kernel)[device].shared_bytes = value;
  return 0;
}

int cuOccupancyMaxPotentialClusterSize(int* size, Kernel* kernel,
                                       const cuda::LaunchConfig* config) {
  const Context& where = *context_of(config->stream);
  GLASSDNN_DEMAND(where.card().architecture >= 90);
  *size = std::min<int>(where.share().largest_cluster, (*kernel)[where.device].cluster);
  return 0;
}

int cuOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, Handle /*function*/, int threads,
                                                size_t shared_bytes) {
  if (const int failure = require_context()) return failure;
  const Context& where = *context_of(nullptr);
  *blocks = machine().has_no_room ? 0
                                  : static_cast<int>(resident_blocks(where, threads, shared_bytes) /
                                                     where.share().multiprocessors);
  return 0;
}

int cuLaunchKernelEx(const cuda::LaunchConfig* config, Kernel* kernel,
                     const void* const* /*arguments*/, void** /*extra*/) {
  if (const int failure = require_context()) return failure;
  const Context& where = *context_of(config->stream);
  const Allowance& allowed = (*kernel)[where.device];
  const auto [across, down, deep] = config->grid;
  const unsigned threads = config->block[0];
  GLASSDNN_DEMAND(across >= 1 && down >= 1 && deep >= 1);
  GLASSDNN_DEMAND(across <= INT_MAX && down <= 65535 && deep <= 65535);
  GLASSDNN_DEMAND(threads >= 1 && threads <= 1024);
  GLASSDNN_DEMAND(std::cmp_less_equal(config->shared_bytes, allowed.shared_bytes));
  for (const auto& [id, value] : std::span(config->attributes, config->attribute_count)) {
    if (id == cuda::LaunchAttribute::kCooperative) {
      const int64_t blocks = int64_t{across} * down * deep;
      GLASSDNN_DEMAND(machine().launches_cooperatively.load());
      GLASSDNN_DEMAND(blocks <= resident_blocks(where, threads, config->shared_bytes));
      ++machine().cooperative_launches;
      continue;
    }
    GLASSDNN_DEMAND(where.card().architecture >= 90);
    if (id != cuda::LaunchAttribute::kClusterDimension) {
      ++machine().early_launches;
      continue;
    }
    GLASSDNN_DEMAND(std::cmp_less_equal(value[0], where.share().largest_cluster));
    GLASSDNN_DEMAND(value[0] <= allowed.cluster && across % value[0] == 0);
  }
  ++machine().launches;
  machine().last_blocks = int64_t{across} * down * deep;
  return 0;
}

int cuMemAlloc_v2(Handle* data, size_t bytes) {
  const int failure = require_quiet();
  return failure != 0 ? failure : allocate(data, bytes);
}

int cuMemFree_v2(Handle data) {
  const int failure = require_context();
  return failure != 0 ? failure : release(data);
}

int cuMemPoolCreate(const void** pool, const cuda::PoolProperties* properties) {
  if (const int failure = require_quiet()) return failure;
  if (!machine().has_pools) return refuse(kNotSupported, "there are no pools");
  *pool = &kCards.at(properties->device);
  return 0;
}

int cuMemPoolSetAttribute(Handle /*pool*/, int /*attribute*/, const void* /*value*/) { return 0; }

int cuMemAllocFromPoolAsync(Handle* data, size_t bytes, Handle pool, Handle /*stream*/) {
  GLASSDNN_DEMAND(pool == &context->card());
  if (machine().pools_are_full) return refuse(kOutOfMemory, "out of memory");
  return allocate(data, bytes);
}

int cuMemFreeAsync(Handle data, Handle /*stream*/) { return release(data); }

int cuMemcpy(Handle /*target*/, const void* /*source*/, size_t /*bytes*/) {
  return require_quiet();
}

int cuMemsetD8Async(Handle data, unsigned char /*value*/, size_t count, Handle /*stream*/) {
  return touch(data, count);
}

int cuMemsetD32Async(Handle data, unsigned /*value*/, size_t count, Handle /*stream*/) {
  GLASSDNN_DEMAND(reinterpret_cast<uintptr_t>(data) % 4 == 0);
  return touch(data, 4 * count);
}

// A captured copy would read the caller's memory again at each replay.
int cuMemcpyHtoDAsync_v2(Handle data, const char* source, size_t bytes, Handle /*stream*/) {
  GLASSDNN_DEMAND(!machine().is_capturing);
  if (objects().holds_streams) objects().held_copies.emplace_back(source, bytes);
  return touch(data, bytes);
}

int cuEventCreate(Handle* event, unsigned /*flags*/) {
  *event = new char;
  return require_context();
}

int cuEventDestroy_v2(Handle event) {
  delete static_cast<char*>(event);
  return 0;
}

int cuEventQuery(Handle /*event*/) {
  if (const int failure = require_quiet()) return failure;
  if (machine().has_lost_events) return refuse(kContextIsDestroyed, "its context is gone");
  return objects().holds_streams ? kNotReady : 0;
}

int cuEventRecord(Handle /*event*/, Handle /*stream*/) { return require_context(); }

int cuEventSynchronize(Handle /*event*/) { return require_quiet(); }

int cuEventElapsedTime(float* milliseconds, Handle /*start*/, Handle /*stop*/) {
  *milliseconds = 1;
  return require_quiet();
}

}  // extern "C"
}  // namespace glassdnn::simulated
