// Device memory, which is the host's.

#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <mutex>

#include "tests/mock_gpu/mock_gpu.h"

namespace glassdnn::mock {
namespace {

// XLA aligns its reservations to this.
constexpr size_t kGranularity = 2 << 20;

struct Mapping {
  void* start;
  size_t bytes;
};

struct Mappings {
  std::mutex mutex;
  std::map<void*, Mapping> by_data;
};

// Never destroyed, since clients free memory during exit.
Mappings& mappings() {
  static auto* const kMappings = new Mappings;
  return *kMappings;
}

}  // namespace

extern "C" {

// New memory is zero, so what a skipped kernel leaves unwritten is the same in every run.
int cudaMalloc(void** data, size_t bytes) {
  constexpr int kOutOfMemory = 2;
  bytes += kGranularity;
  void* start = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (start == MAP_FAILED) return kOutOfMemory;
  *data = static_cast<char*>(start) + -reinterpret_cast<uintptr_t>(start) % kGranularity;
  const std::lock_guard lock(mappings().mutex);
  mappings().by_data[*data] = {start, bytes};
  return 0;
}
MOCK_ALIAS(cudaMallocHost, cudaMalloc);
MOCK_ALIAS(cudaHostAlloc, cudaMalloc);
MOCK_ALIAS(cuMemAlloc_v2, cudaMalloc);
MOCK_ALIAS(cuMemHostAlloc, cudaMalloc);

int cudaFree(void* data) {
  const std::lock_guard lock(mappings().mutex);
  const auto found = mappings().by_data.extract(data);
  return found ? munmap(found.mapped().start, found.mapped().bytes) : 0;
}
MOCK_ALIAS(cudaFreeHost, cudaFree);
MOCK_ALIAS(cuMemFree_v2, cudaFree);
MOCK_ALIAS(cuMemFreeHost, cudaFree);

// Virtual memory, which XLA insists on. A reservation is already backed.
MOCK_GIVES(cuMemGetAllocationGranularity, kGranularity);
MOCK_ALIAS(cuMemAddressReserve, cudaMalloc);
MOCK_ALIAS(cuMemAddressFree, cudaFree);
MOCK_CREATES(cuMemCreate);
MOCK_SUCCEEDS(cuMemRelease);
MOCK_SUCCEEDS(cuMemMap);
MOCK_SUCCEEDS(cuMemUnmap);
MOCK_SUCCEEDS(cuMemSetAccess);

int cudaMemcpy(void* target, const void* source, size_t bytes) {
  std::memmove(target, source, bytes);
  return 0;
}
MOCK_ALIAS(cudaMemcpyAsync, cudaMemcpy);
MOCK_ALIAS(cuMemcpyHtoD_v2, cudaMemcpy);
MOCK_ALIAS(cuMemcpyDtoH_v2, cudaMemcpy);
MOCK_ALIAS(cuMemcpyHtoDAsync_v2, cudaMemcpy);
MOCK_ALIAS(cuMemcpyDtoHAsync_v2, cudaMemcpy);
MOCK_ALIAS(cuMemcpyDtoDAsync_v2, cudaMemcpy);

int cudaMemcpy2DAsync(char* target, size_t target_pitch, const char* source, size_t source_pitch,
                      size_t bytes, size_t rows) {
  for (size_t row = 0; row < rows; ++row) {
    cudaMemcpy(target + row * target_pitch, source + row * source_pitch, bytes);
  }
  return 0;
}

int cudaMemset(void* data, int value, size_t bytes) {
  std::memset(data, value, bytes);
  return 0;
}
MOCK_ALIAS(cudaMemsetAsync, cudaMemset);
MOCK_ALIAS(cuMemsetD8Async, cudaMemset);

int cuMemsetD32_v2(uint32_t* data, uint32_t value, size_t count) {
  std::fill_n(data, count, value);
  return 0;
}
MOCK_ALIAS(cuMemsetD32Async, cuMemsetD32_v2);

// The first field is the kind of memory, and 0 means that CUDA does not know the pointer.
MOCK_GIVES(cudaPointerGetAttributes, 0);

int cuPointerGetAttribute(int* value, int attribute) {
  constexpr int kDeviceOrdinal = 9, kInvalidValue = 1;
  return attribute == kDeviceOrdinal ? give(value, 0) : kInvalidValue;
}

}  // extern "C"
}  // namespace glassdnn::mock
