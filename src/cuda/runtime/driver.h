// The part of the CUDA driver API that we use, declared here so that building needs no toolkit.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>

namespace glassdnn::cuda {

using Result = int;    // CUresult
using Handle = void*;  // Any of the driver's opaque pointers, and CUdeviceptr.

constexpr Result kOutOfMemory = 2;

// The first driver whose graphs have edges that let a kernel start early.
constexpr int kFirstWithGraphEdges = 12030;

struct LaunchAttribute {
  enum Id : int { kCooperative = 2, kClusterDimension = 4, kProgrammaticSerialization = 6 };
  Id id;
  alignas(8) std::array<unsigned, 16> value;
};

struct LaunchConfig {
  std::array<unsigned, 3> grid;
  std::array<unsigned, 3> block;
  unsigned shared_bytes;
  Handle stream;
  const LaunchAttribute* attributes;
  unsigned attribute_count;
};

struct PoolProperties {
  int allocation_type = 1;  // Pinned.
  int handle_types = 0;
  int location_type = 1;  // A device.
  int device = 0;
  std::array<uint64_t, 9> reserved{};
};

// CUdevResource, as it describes SMs.
struct DeviceResource {
  static constexpr int kMultiprocessors = 1;

  int type = 0;
  std::array<char, 92> padding{};
  unsigned multiprocessors = 0;
  std::array<uint32_t, 39> reserved{};  // With room for later releases.
};

// Values of CUdevice_attribute.
enum class Attribute : uint8_t {
  kMultiprocessors = 16,
  kL2Bytes = 38,
  kMajor = 75,
  kMinor = 76,
  kSharedBytesPerMultiprocessor = 81,
  kCooperativeLaunch = 95,
  kSharedBytesPerBlock = 97,
  kMemoryPools = 115,
  kMpsEnabled = 133,  // From CUDA 12.3.
};

// X(symbol, parameters...)
#define GLASSDNN_DRIVER_FUNCTIONS(X)                                                              \
  X(cuGetErrorString, Result, const char**)                                                       \
  X(cuDeviceGetAttribute, int*, int, int)                                                         \
  X(cuDevicePrimaryCtxRetain, Handle*, int)                                                       \
  X(cuDevicePrimaryCtxRelease_v2, int)                                                            \
  X(cuCtxGetCurrent, Handle*)                                                                     \
  X(cuCtxSetCurrent, Handle)                                                                      \
  X(cuCtxGetDevice, int*)                                                                         \
  X(cuCtxGetId, Handle, unsigned long long*)                                                      \
  X(cuCtxSynchronize, void)                                                                       \
  X(cuThreadExchangeStreamCaptureMode, int*)                                                      \
  X(cuLibraryLoadData, Handle*, const void*, int*, void**, unsigned, int*, void**, unsigned)      \
  X(cuLibraryUnload, Handle)                                                                      \
  X(cuLibraryGetKernel, Handle*, Handle, const char*)                                             \
  X(cuKernelGetFunction, Handle*, Handle)                                                         \
  X(cuKernelGetAttribute, int*, int, Handle, int)                                                 \
  X(cuKernelSetAttribute, int, int, Handle, int)                                                  \
  X(cuLaunchKernelEx, const LaunchConfig*, Handle, const void* const*, void**)                    \
  X(cuOccupancyMaxPotentialClusterSize, int*, Handle, const LaunchConfig*)                        \
  X(cuOccupancyMaxActiveBlocksPerMultiprocessor, int*, Handle, int, size_t)                       \
  X(cuMemAlloc_v2, Handle*, size_t)                                                               \
  X(cuMemFree_v2, Handle)                                                                         \
  X(cuMemcpy, Handle, const void*, size_t)                                                        \
  X(cuMemsetD8Async, Handle, unsigned char, size_t, Handle)                                       \
  X(cuMemsetD32Async, Handle, unsigned, size_t, Handle)                                           \
  X(cuMemcpyHtoDAsync_v2, Handle, const void*, size_t, Handle)                                    \
  X(cuStreamIsCapturing, Handle, int*)                                                            \
  X(cuStreamGetId, Handle, unsigned long long*)                                                   \
  X(cuStreamGetCtx, Handle, Handle*)                                                              \
  X(cuStreamWaitEvent, Handle, Handle, unsigned)                                                  \
  X(cuMemPoolCreate, Handle*, const PoolProperties*)                                              \
  X(cuMemPoolSetAttribute, Handle, int, const void*)                                              \
  X(cuMemAllocFromPoolAsync, Handle*, size_t, Handle, Handle)                                     \
  X(cuMemFreeAsync, Handle, Handle)                                                               \
  X(cuEventCreate, Handle*, unsigned)                                                             \
  X(cuEventDestroy_v2, Handle)                                                                    \
  X(cuEventRecord, Handle, Handle)                                                                \
  X(cuEventQuery, Handle)                                                                         \
  X(cuEventSynchronize, Handle)                                                                   \
  X(cuEventElapsedTime, float*, Handle, Handle)                                                   \
  X(cuTensorMapEncodeTiled, void*, int, unsigned, const void*, const uint64_t*, const uint64_t*,  \
    const uint32_t*, const uint32_t*, int, int, int, int)                                         \
  X(cuTensorMapEncodeIm2col, void*, int, unsigned, const void*, const uint64_t*, const uint64_t*, \
    const int*, const int*, uint32_t, uint32_t, const uint32_t*, int, int, int, int)

struct Driver {
#define GLASSDNN_DECLARE(symbol, ...) Result (*symbol)(__VA_ARGS__) = nullptr;
  GLASSDNN_DRIVER_FUNCTIONS(GLASSDNN_DECLARE)
#undef GLASSDNN_DECLARE

  // Null before CUDA 12.4, which brought green contexts.
  Result (*cuCtxGetDevResource)(Handle, DeviceResource*, int) = nullptr;
  Result (*cuStreamGetGreenCtx)(Handle, Handle*) = nullptr;
  Result (*cuCtxFromGreenCtx)(Handle*, Handle) = nullptr;

  int version = 0;  // As in 13000.
};

// The initialized driver, or null where there is no driver or no GPU. Other failures throw.
const Driver* find_driver();
// Throws where find_driver() gives null.
const Driver& driver();
// Why find_driver() gives null.
std::string why_no_gpu();
// 0 without a driver. It does not initialize the driver.
int driver_version();

[[noreturn]] void throw_driver_error(Result result, const char* function);

int attribute(int device, Attribute which);
bool is_capturing(Handle stream);

// Makes a device's primary context current, unless the calling thread has a context.
void ensure_context(int device);

// While this lives, set-up calls of this thread do not invalidate a stream capture in progress.
class RelaxedCapture {
 public:
  RelaxedCapture() { driver_->cuThreadExchangeStreamCaptureMode(&mode_); }
  ~RelaxedCapture() { driver_->cuThreadExchangeStreamCaptureMode(&mode_); }
  RelaxedCapture(const RelaxedCapture&) = delete;
  RelaxedCapture& operator=(const RelaxedCapture&) = delete;

 private:
  const Driver* driver_ = &driver();
  int mode_ = 2;
};

inline void check(Result result, const char* function) {
  if (result != 0) throw_driver_error(result, function);
}

}  // namespace glassdnn::cuda

// Calls a driver function, and throws if it fails.
#define GLASSDNN_CUDA(symbol, ...) \
  ::glassdnn::cuda::check(::glassdnn::cuda::driver().symbol(__VA_ARGS__), #symbol)
