#include "cuda/gemm/sm90/hopper_launch.h"

#include <algorithm>

#include "cuda/device/tile_counters.h"
#include "cuda/runtime/tile_counters.h"

namespace glassdnn::cuda {

std::string_view enumerator_of(LineOrder order) {
  return order == kKMajor ? "kKMajor" : "kMnMajor";
}

std::string_view enumerator_of(Schedule schedule) {
  constexpr std::array<std::string_view, 3> kNames{"kPingPong", "kCooperative", "kSingleTile"};
  return kNames.at(schedule);
}

HopperConfig with_most_stages(HopperConfig config, const DeviceDescription& device) {
  constexpr int kMaxStages = 12;
  config.stages = std::min(kMaxStages, config.block().stages_within(device.shared_bytes_per_block));
  return config;
}

KernelSpec configured(KernelSpec spec, const HopperConfig& config) {
  return spec.with_fields("CONFIG", {{"schedule", enumerator_of(config.schedule)},
                                     {"rows", config.rows},
                                     {"columns", config.columns},
                                     {"left", enumerator_of(config.left)},
                                     {"right", enumerator_of(config.right)},
                                     {"cluster", config.cluster},
                                     {"stages", config.stages}});
}

LaunchShape launch_of(const BlockLayout& block, int64_t blocks) {
  return {.grid = {blocks, 1, 1},
          .threads = block.threads(),
          .shared_bytes = block.shared_bytes(),
          .cluster = block.cluster};
}

LaunchShape launch_for_tiles(const BlockLayout& block, int64_t tiles,
                             const DeviceDescription& device) {
  const int64_t resident = device.multiprocessors - device.multiprocessors % block.cluster;
  return launch_of(block, block.schedule == kSingleTile ? tiles : std::min(tiles, resident));
}

SkeletonParameters SkeletonBinder::operator()(const Kernel& kernel, const Arguments& run) const {
  return {has_later_tiles_ ? take_tile_counter(kernel, run.stream) : kNoTileCounter,
          prologue_.bind(run)};
}

int64_t parts_of(const Tensor& total, const Epilogue& epilogue, int64_t column_tiles) {
  return epilogue.role_of(total) == kChannelTotal ? column_tiles
                                                  : ceil_div(epilogue.channels(), 64);
}

}  // namespace glassdnn::cuda
