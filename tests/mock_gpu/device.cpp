// The one device, its properties and its context.

#include <cstdio>
#include <cstring>

#include "tests/mock_gpu/mock_gpu.h"
#include "tests/simulated_cuda/cards.h"

namespace glassdnn::mock {
namespace {

using namespace simulated;

constexpr const Card& kH100 = kCards[0];
constexpr const char* kName = "Mock H100";
constexpr size_t kMemoryBytes = size_t{8} << 30;
constexpr int kBlocksPerMultiprocessor = 106;

thread_local Handle context = &kH100;

int attribute(int which) {
  constexpr int kClockKhz = 13, kTextureAlignment = 14, kMemoryClockKhz = 36, kBusBits = 37;
  constexpr int kVirtualMemory = 102;
  switch (which) {
    case kClockKhz:
      return 1980000;
    case kTextureAlignment:
      return 512;
    case kMemoryClockKhz:
      return 2619000;
    case kBusBits:
      return 5120;
    case kVirtualMemory:
      return 1;
    case kBlocksPerMultiprocessor:
      return 32;
    default:
      return attribute_of(kH100, which).value_or(0);
  }
}

int give_text(char* target, size_t size, const char* text) {
  static_cast<void>(std::snprintf(target, size, "%s", text));
  return 0;
}

// cudaDeviceProp has a layout for each major version of CUDA.
enum Layout { kCuda12, kCuda13 };

// Where each layout holds an attribute. Those that are a size_t fit its low half.
struct Property {
  int attribute;
  std::array<size_t, 2> offsets;
};
constexpr auto kProperties = std::to_array<Property>({{kDefaultSharedBytesPerBlock, {296, 296}},
                                                      {kRegistersPerBlock, {304, 304}},
                                                      {kWarpSize, {308, 308}},
                                                      {kThreadsPerBlock, {320, 320}},
                                                      {kBlockX, {324, 324}},
                                                      {kBlockY, {328, 328}},
                                                      {kBlockZ, {332, 332}},
                                                      {kGridX, {336, 336}},
                                                      {kGridY, {340, 340}},
                                                      {kGridZ, {344, 344}},
                                                      {kMajor, {360, 360}},
                                                      {kMinor, {364, 364}},
                                                      {kMultiprocessors, {388, 384}},
                                                      {kL2Bytes, {616, 596}},
                                                      {kThreadsPerMultiprocessor, {624, 604}},
                                                      {kSharedBytesPerMultiprocessor, {640, 624}},
                                                      {kRegistersPerMultiprocessor, {648, 632}},
                                                      {kSharedBytesPerBlock, {696, 672}},
                                                      {kBlocksPerMultiprocessor, {712, 688}}});

int describe(char* properties, Layout layout) {
  constexpr std::array<size_t, 2> kBytes{1032, 1008};
  constexpr size_t kNameBytes = 256, kMemoryOffset = 288;
  std::memset(properties, 0, kBytes[layout]);
  std::memcpy(properties + kMemoryOffset, &kMemoryBytes, sizeof kMemoryBytes);
  for (const auto& [which, offsets] : kProperties) {
    const int value = attribute(which);
    std::memcpy(properties + offsets[layout], &value, sizeof value);
  }
  return give_text(properties, kNameBytes, kName);
}

}  // namespace

extern "C" {

MOCK_SUCCEEDS(cuInit);
MOCK_GIVES(cuDriverGetVersion, 13020);
MOCK_ALIAS(cudaDriverGetVersion, cuDriverGetVersion);
MOCK_ALIAS(cudaRuntimeGetVersion, cuDriverGetVersion);
MOCK_GIVES(cuDeviceGetCount, 1);
MOCK_ALIAS(cudaGetDeviceCount, cuDeviceGetCount);
MOCK_GIVES(cuDeviceGet, 0);
MOCK_ALIAS(cuCtxGetDevice, cuDeviceGet);
MOCK_ALIAS(cudaGetDevice, cuDeviceGet);

int cuDeviceGetAttribute(int* value, int which) { return give(value, attribute(which)); }
MOCK_ALIAS(cudaDeviceGetAttribute, cuDeviceGetAttribute);

int cuDeviceGetName(char* text, int size) { return give_text(text, size, kName); }

int cuDeviceGetPCIBusId(char* text, int size) { return give_text(text, size, "0000:00:00.0"); }
MOCK_ALIAS(cudaDeviceGetPCIBusId, cuDeviceGetPCIBusId);

MOCK_GIVES(cuDeviceTotalMem_v2, kMemoryBytes);

int cuMemGetInfo_v2(size_t* unused, size_t* all) {
  return give(unused, kMemoryBytes) | give(all, kMemoryBytes);
}
MOCK_ALIAS(cudaMemGetInfo, cuMemGetInfo_v2);

int cudaGetDeviceProperties_v2(char* properties) { return describe(properties, kCuda12); }
int cudaGetDeviceProperties(char* properties) { return describe(properties, kCuda13); }

MOCK_GIVES(cuDevicePrimaryCtxRetain, &kH100);
MOCK_SUCCEEDS(cuDevicePrimaryCtxRelease_v2);
MOCK_SUCCEEDS(cuDevicePrimaryCtxSetFlags_v2);

int cuDevicePrimaryCtxGetState(int /*device*/, unsigned* flags, int* is_active) {
  return give(flags, 0) | give(is_active, 1);
}

MOCK_GIVES(cuCtxGetCurrent, context);
int cuCtxSetCurrent(Handle current) { return give(&context, current); }
int cudaSetDevice() { return cuCtxSetCurrent(&kH100); }
MOCK_SUCCEEDS(cuCtxPushCurrent_v2);
MOCK_SUCCEEDS(cuCtxPopCurrent_v2);

// XLA starts NVML before it counts GPUs.
MOCK_SUCCEEDS(nvmlInit_v2);
int nvmlSystemGetDriverVersion(char* text, unsigned size) {
  return give_text(text, size, "580.0.0");
}

}  // extern "C"
}  // namespace glassdnn::mock
