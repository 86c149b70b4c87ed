// From a Hopper kernel's configuration to its launch.
#pragma once

#include "cuda/gemm/epilogue/epilogue.h"
#include "cuda/gemm/prologue/prologue.h"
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

// Makes each run's SkeletonParameters.
class SkeletonBinder {
 public:
  SkeletonBinder(const LaunchShape& launch, int64_t tiles, Prologue prologue = {})
      : has_later_tiles_(tiles > launch.grid[0]), prologue_(std::move(prologue)) {}

  SkeletonParameters operator()(const Kernel& kernel, const Arguments& run) const;

 private:
  bool has_later_tiles_;
  Prologue prologue_;
};

// How many partial sums of a total PixelWriter stores, if a row of tiles has `column_tiles`.
int64_t parts_of(const Tensor& total, const Epilogue& epilogue, int64_t column_tiles);

}  // namespace glassdnn::cuda
