// The GPUs that the simulated driver and the mock GPU pretend to be.
#pragma once

#include <array>
#include <cstdint>
#include <optional>

namespace glassdnn::simulated {

struct Card {
  int architecture, multiprocessors, threads_per_multiprocessor;
  int shared_kib_per_block, shared_kib_per_multiprocessor, l2_mib;

  constexpr int reserved_shared_bytes() const { return architecture >= 80 ? 1024 : 0; }
};

// By their number in the driver: H100, GTX 1080, T4, A100, RTX 3090, RTX 5090 and B200.
constexpr std::array<Card, 7> kCards{{{90, 132, 2048, 227, 228, 50},
                                      {61, 20, 2048, 48, 96, 2},
                                      {75, 40, 1024, 64, 64, 4},
                                      {80, 108, 2048, 163, 164, 40},
                                      {86, 82, 1536, 99, 100, 6},
                                      {120, 170, 1536, 99, 100, 96},
                                      {100, 148, 2048, 227, 228, 126}}};

// Values of CUdevice_attribute, which the runtime's cudaDeviceAttr shares.
enum Attribute : int {
  kThreadsPerBlock = 1,
  kBlockX = 2,
  kBlockY = 3,
  kBlockZ = 4,
  kGridX = 5,
  kGridY = 6,
  kGridZ = 7,
  kDefaultSharedBytesPerBlock = 8,
  kConstantBytes = 9,
  kWarpSize = 10,
  kRegistersPerBlock = 12,
  kMultiprocessors = 16,
  kL2Bytes = 38,
  kThreadsPerMultiprocessor = 39,
  kUnifiedAddressing = 41,
  kMajor = 75,
  kMinor = 76,
  kSharedBytesPerMultiprocessor = 81,
  kRegistersPerMultiprocessor = 82,
  kCooperativeLaunch = 95,
  kSharedBytesPerBlock = 97,
  kReservedSharedBytes = 111,
  kMemoryPools = 115,
  kMpsEnabled = 133,
};

// Nothing, if the attribute is none of the above.
constexpr std::optional<int> attribute_of(const Card& card, int attribute) {
  switch (attribute) {
    case kThreadsPerBlock:
    case kBlockX:
    case kBlockY:
      return 1024;
    case kBlockZ:
      return 64;
    case kGridX:
      return INT32_MAX;
    case kGridY:
    case kGridZ:
      return 65535;
    case kDefaultSharedBytesPerBlock:
      return 48 << 10;
    case kConstantBytes:
    case kRegistersPerBlock:
    case kRegistersPerMultiprocessor:
      return 64 << 10;
    case kWarpSize:
      return 32;
    case kUnifiedAddressing:
    case kCooperativeLaunch:
      return 1;
    case kMultiprocessors:
      return card.multiprocessors;
    case kL2Bytes:
      return card.l2_mib << 20;
    case kThreadsPerMultiprocessor:
      return card.threads_per_multiprocessor;
    case kMajor:
      return card.architecture / 10;
    case kMinor:
      return card.architecture % 10;
    case kSharedBytesPerMultiprocessor:
      return card.shared_kib_per_multiprocessor << 10;
    case kSharedBytesPerBlock:
      return card.shared_kib_per_block << 10;
    case kReservedSharedBytes:
      return card.reserved_shared_bytes();
    default:
      return std::nullopt;
  }
}

}  // namespace glassdnn::simulated
