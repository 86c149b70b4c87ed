#pragma once

#include "base/settings.h"

namespace glassdnn {

// What one SM does in a cycle, at best.
struct SmRates {
  double mma_multiply_adds;  // By mma.sync, of 16 bits into fp32. TF32 has half of it.
  double fp32_multiply_adds;
  double dram_bytes;
};

// All that an engine may know about a device when it ranks its variants. Engines ask for features
// and rates, so that a new architecture is described here alone.
struct DeviceDescription {
  DeviceKind kind = DeviceKind::kCpu;
  int architecture = 0;  // Compute capability, as in 90.
  int multiprocessors = 0;
  int shared_bytes_per_block = 0;
  int shared_bytes_per_multiprocessor = 0;
  int64_t l2_bytes = 0;
  // What the driver allows, if each block fills an SM. A share of a GPU may allow less.
  int cluster_limit = 16;
  bool launches_cooperatively = true;

  bool has_mma(DataType type) const {
    const int first = traits_of(type).mma_architecture;
    return first != 0 && architecture >= first;
  }
  bool has_async_copies() const { return architecture >= 80; }
  bool has_dependent_launch() const { return architecture >= 90; }
  // Later architectures have TMA too, but wgmma has other successors.
  bool has_wgmma() const { return architecture == 90; }
  int largest_cluster() const;

  SmRates rates() const;
  bool tf32_outruns_fp32() const {
    return has_mma(DataType::kFloat32) &&
           rates().mma_multiply_adds / 2 > rates().fp32_multiply_adds;
  }

  bool operator==(const DeviceDescription&) const = default;
};

}  // namespace glassdnn
