// From a Hopper kernel's configuration to its launch.
#pragma once

#include "cuda/gemm/sm90/hopper_config.h"
#include "cuda/runtime/kernel.h"
#include "cuda/runtime/kernel_spec.h"
#include "plan/device_description.h"

namespace glassdnn::cuda {

constexpr int line_elements(DataType type) { return kLineBytes / size_of(type); }
constexpr LineOrder line_order(bool is_k_major) { return is_k_major ? kKMajor : kMnMajor; }

// Their names in device code.
std::string_view enumerator_of(LineOrder order);
std::string_view enumerator_of(Schedule schedule);

// With as many stages as fit the device.
HopperConfig with_most_stages(HopperConfig config, const DeviceDescription& device);
// `spec` with the macro CONFIG.
KernelSpec configured(KernelSpec spec, const HopperConfig& config);

LaunchShape launch_of(const BlockLayout& block, int64_t blocks);
// A block for each tile, or if the kernel is persistent, at most one for each SM.
LaunchShape launch_for_tiles(const BlockLayout& block, int64_t tiles,
                             const DeviceDescription& device);

}  // namespace glassdnn::cuda
