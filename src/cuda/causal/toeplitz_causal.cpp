// A variant's number is 1000 for each warp of a block, 100 for each stage of the prefetcher, plus
// the tiles that a block takes.

#include <algorithm>

#include "cuda/causal/tensor_cores.h"
#include "cuda/causal/time_tile.h"
#include "cuda/engines.h"

namespace glassdnn::cuda {
namespace {

using namespace causal;

constexpr int kLanes = 32;
constexpr int kLeastOwned = 44;  // Of the 64 slots of a small block.
// Long parts repay the loading of the band, and the adding up of the diagonals.
constexpr int kWarpTilesPerPart = 64;
constexpr int kMostProjectionTaps = 4;  // For their neighbours' values to fit in shared memory.

struct Schedule {
  Schedule(const CausalConvolution& problem, int variant, const DeviceDescription& device)
      : threads(variant / 1000 * kLanes),
        stages(variant / 100 % 10),
        tile(problem, kMmaVector, threads),
        walk(tile.walk(problem, variant % 100, int64_t{4} * device.multiprocessors)) {}

  int threads, stages;
  TimeTile tile;
  TimeWalk walk;
};

// The gated form has more inputs, so fewer stages fit in shared memory.
int stages_of(const CausalConvolution& problem) {
  if (!problem.is_gated()) return 4;
  return problem.is_forward() ? 3 : 2;
}

// On one multiprocessor. Without this bound the compiler takes registers that it does not need.
int blocks_of(const CausalConvolution& problem, int threads) {
  constexpr int kRegisters = 65536, kMostBlocks = 8;
  const int plain = problem.is_forward() ? 44 : 56;
  const int gates = !problem.is_gated() ? 0 : problem.is_forward() ? 48 : 112;
  const int registers = std::min(filter_registers(problem) + plain + gates, 256);
  return std::min(kRegisters / (threads * registers), kMostBlocks);
}

Offer offer(const CausalConvolution& problem, const DeviceDescription& device) {
  if (problem.is_channels_last()) return Offer::decline("the channels are last");
  if (auto refusal = refusal_of_tensor_cores(problem, device)) return *refusal;
  if (problem.projection_taps() > kMostProjectionTaps) {
    return Offer::decline("it takes up to {} taps in a projection", kMostProjectionTaps);
  }
  Offer offer;
  for (const int warps : {4, 2}) {
    if (warps < 4 && TimeTile(problem, kMmaVector, warps * kLanes).owned < kLeastOwned) continue;
    const int variant = 1000 * warps + 100 * stages_of(problem) + kWarpTilesPerPart / warps;
    offer.variants.push_back(
        {variant, workspace_of(problem, Schedule(problem, variant, device).walk.parts), true});
  }
  return offer;
}

Launcher prepare(const CausalConvolution& problem, int variant, Gpu& gpu) {
  const Schedule schedule(problem, variant, gpu.description());
  const Kernel kernel = gpu.load(schedule.tile.kernel("toeplitz_causal", problem)
                                     .with("SLOTS", schedule.threads)
                                     .with("BLOCKS", blocks_of(problem, schedule.threads))
                                     .with("STAGES", schedule.stages));
  const TimeWalk walk = schedule.walk;
  const LaunchShape shape{{problem.channels() * walk.parts, 1, 1}, schedule.threads};
  return launcher_of(problem, walk.parts, gpu, [=](const Operands& operands, void* stream) {
    kernel.launch(shape, stream, operands, walk);
  });
}

}  // namespace

const Engine& toeplitz_causal() {
  static const GpuEngine<CausalConvolution> kEngine({4, "toeplitz_causal", Tier::kMma}, offer,
                                                    prepare);
  return kEngine;
}

}  // namespace glassdnn::cuda
