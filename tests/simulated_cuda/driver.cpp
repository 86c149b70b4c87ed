#include "cuda/runtime/driver.h"

#include <algorithm>
#include <climits>
#include <deque>
#include <map>
#include <mutex>
#include <span>
#include <utility>

#include "tests/simulated_cuda/simulated_cuda.h"

namespace glassdnn::simulated {
namespace {

using cuda::Handle;

constexpr int kRelaxed = 2;

// A context is its card.
thread_local const Card* context = nullptr;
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
  std::map<uintptr_t, size_t> memory;
  uintptr_t next_address = uintptr_t{1} << 56;
};

// Never destroyed, since tests call the driver during exit.
Objects& objects() {
  static auto* const kObjects = new Objects;
  return *kObjects;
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
int64_t resident_blocks(const Card& card, unsigned threads, unsigned shared_bytes) {
  const unsigned reserved_bytes = card.reserved_shared_bytes();
  const unsigned by_memory =
      (card.shared_kib_per_multiprocessor << 10) / std::max(shared_bytes + reserved_bytes, 1U);
  return card.multiprocessors * std::min(card.threads_per_multiprocessor / threads, by_memory);
}

}  // namespace

Machine& machine() {
  static Machine only;
  return only;
}

void enter(int card) { context = &kCards.at(card); }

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
  const std::optional<int> known = attribute_of(kCards[device], attribute);
  GLASSDNN_DEMAND(known.has_value());
  *value = *known;
  return 0;
}

int cuDevicePrimaryCtxRetain(const Card** primary, int device) {
  *primary = &kCards.at(device);
  return 0;
}

int cuCtxGetCurrent(const Card** current) {
  *current = context;
  return 0;
}

int cuCtxSetCurrent(const Card* current) {
  context = current;
  return 0;
}

int cuCtxGetDevice(int* device) {
  if (context != nullptr) *device = static_cast<int>(context - kCards.data());
  return require_context();
}

int cuCtxSynchronize() { return require_quiet(); }

int cuThreadExchangeStreamCaptureMode(int* mode) {
  std::swap(*mode, capture_mode);
  return 0;
}

int cuStreamIsCapturing(Handle /*stream*/, int* status) {
  *status = machine().is_capturing ? 1 : 0;
  return 0;
}

int cuLibraryLoadData(const void** library, const char* image, int* /*options*/, void** /*values*/,
                      unsigned /*count*/, int* /*library_options*/, void** /*library_values*/,
                      unsigned /*library_count*/) {
  if (!is_whole_image(image)) return refuse(kInvalidImage, "the image is damaged");
  if (machine().is_out_of_memory) return refuse(kOutOfMemory, "out of memory");
  if (const int failure = require_quiet()) return failure;
  *library = image;
  return 0;
}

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

int cuLaunchKernelEx(const cuda::LaunchConfig* config, Kernel* kernel,
                     const void* const* /*arguments*/, void** /*extra*/) {
  if (const int failure = require_context()) return failure;
  const Allowance& allowed = (*kernel)[context - kCards.data()];
  const auto [across, down, deep] = config->grid;
  const unsigned threads = config->block[0];
  GLASSDNN_DEMAND(across >= 1 && down >= 1 && deep >= 1);
  GLASSDNN_DEMAND(across <= INT_MAX && down <= 65535 && deep <= 65535);
  GLASSDNN_DEMAND(threads >= 1 && threads <= 1024);
  GLASSDNN_DEMAND(std::cmp_less_equal(config->shared_bytes, allowed.shared_bytes));
  for (const auto& [id, value] : std::span(config->attributes, config->attribute_count)) {
    if (id == cuda::LaunchAttribute::kCooperative) {
      const int64_t blocks = int64_t{across} * down * deep;
      GLASSDNN_DEMAND(blocks <= resident_blocks(*context, threads, config->shared_bytes));
      continue;
    }
    GLASSDNN_DEMAND(context->architecture >= 90);
    if (id != cuda::LaunchAttribute::kClusterDimension) continue;
    GLASSDNN_DEMAND(value[0] <= allowed.cluster && across % value[0] == 0);
  }
  ++machine().launches;
  return 0;
}

int cuMemAlloc_v2(Handle* data, size_t bytes) {
  const int failure = require_quiet();
  return failure != 0 ? failure : allocate(data, bytes);
}

int cuMemFree_v2(Handle data) { return release(data); }

int cuMemPoolCreate(const void** pool, const cuda::PoolProperties* properties) {
  if (const int failure = require_quiet()) return failure;
  *pool = &kCards.at(properties->device);
  return 0;
}

int cuMemPoolSetAttribute(Handle /*pool*/, int /*attribute*/, const void* /*value*/) { return 0; }

int cuMemAllocFromPoolAsync(Handle* data, size_t bytes, Handle pool, Handle /*stream*/) {
  GLASSDNN_DEMAND(pool == context);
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
int cuMemcpyHtoDAsync_v2(Handle data, const void* /*source*/, size_t bytes, Handle /*stream*/) {
  GLASSDNN_DEMAND(!machine().is_capturing);
  return touch(data, bytes);
}

int cuEventCreate(Handle* event, unsigned /*flags*/) { return allocate(event, 1); }

int cuEventDestroy_v2(Handle event) { return release(event); }

int cuEventRecord(Handle /*event*/, Handle /*stream*/) { return require_context(); }

int cuEventSynchronize(Handle /*event*/) { return require_quiet(); }

int cuEventElapsedTime(float* milliseconds, Handle /*start*/, Handle /*stop*/) {
  *milliseconds = 1;
  return require_quiet();
}

}  // extern "C"
}  // namespace glassdnn::simulated
