// A variant's number is the threads of a block, plus the tiles that it takes.

#include <algorithm>
#include <bit>

#include "base/math.h"
#include "cuda/engines.h"
#include "cuda/ops/causal/time_tile.h"

namespace glassdnn::cuda::causal {
namespace {

constexpr int kVectorBytes = 32;  // In the compute type.

struct Schedule {
  Schedule(const CausalConvolution& problem, int variant, const DeviceDescription& device)
      : threads(variant / 128 * 128),
        channels(channels_of(problem, threads)),
        tile(problem, vector_of(problem), threads / channels),
        walk(tile.walk(problem, variant % 128, int64_t{4} * device.multiprocessors * channels)) {}

  static int vector_of(const CausalConvolution& problem) {
    return kVectorBytes / size_of(compute_type_of(problem.x.type()));
  }

  // Channels-last accesses coalesce only across a block's channels. A block takes up to 16, as long
  // as the halos stay within a quarter of the tile.
  static int channels_of(const CausalConvolution& problem, int threads) {
    if (!problem.is_channels_last()) return 1;
    const int halo = threads - TimeTile(problem, vector_of(problem), threads).owned;
    const int64_t fit = std::clamp(threads / std::max(4 * halo, 1), 1, 16);
    return static_cast<int>(
        std::min(std::bit_floor<uint64_t>(fit), std::bit_ceil<uint64_t>(problem.channels())));
  }

  int threads, channels;
  TimeTile tile;
  TimeWalk walk;
};

Offer offer(const CausalConvolution& problem, const DeviceDescription& device) {
  const auto owned_of = [&](int threads) {
    return TimeTile(problem, Schedule::vector_of(problem), threads).owned;
  };
  // Small blocks wait less at barriers. Large ones have a smaller share of halo, and room for more
  // neighbouring channels.
  std::vector<int> variants{256 + 8};
  if (owned_of(128) >= 32) variants.push_back(128 + 8);
  if (owned_of(128) >= 96 && !problem.is_channels_last()) std::ranges::reverse(variants);
  Offer offer;
  for (const int variant : variants) {
    offer.variants.push_back(
        {variant, workspace_of(problem, Schedule(problem, variant, device).walk.parts)});
  }
  return offer;
}

Launcher prepare(const CausalConvolution& problem, int variant, Gpu& gpu) {
  const Schedule schedule(problem, variant, gpu.description());
  const Kernel kernel = gpu.load(schedule.tile.kernel("general_causal", problem)
                                     .with("SLOTS", schedule.threads / schedule.channels)
                                     .with("CHANNELS", schedule.channels));
  const TimeWalk walk = schedule.walk;
  const LaunchShape shape{{ceil_div(problem.channels(), schedule.channels) * walk.parts, 1, 1},
                          schedule.threads};
  return launcher_of(problem, walk.parts, gpu, [=](const Operands& operands, void* stream) {
    kernel.launch(shape, stream, operands, walk);
  });
}

}  // namespace

const Engine& general_causal() {
  static const GpuEngine<CausalConvolution> kEngine({0, "general_causal", Tier::kGeneral}, offer,
                                                    prepare);
  return kEngine;
}

}  // namespace glassdnn::cuda::causal
