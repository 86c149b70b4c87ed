// A variant's number is 100 for each stage of the prefetcher, plus the tiles that a block takes.

#include "base/math.h"
#include "cuda/causal/tensor_cores.h"
#include "cuda/causal/time_tile.h"
#include "cuda/engines.h"

namespace glassdnn::cuda {
namespace {

using namespace causal;

constexpr int kLanes = 32, kThreads = kTransposedChannels * kLanes;

// The kernel keeps the tile before, so tiles have no halo.
TimeTile tile_of(const CausalConvolution& problem) {
  TimeTile tile(problem, kMmaVector, kLanes);
  tile.behind = 0;
  tile.owned = kLanes;
  return tile;
}

TimeWalk walk_of(const CausalConvolution& problem, int variant, const DeviceDescription& device) {
  return tile_of(problem).walk(problem, variant % 100,
                               int64_t{device.multiprocessors} * kTransposedChannels);
}

// On one multiprocessor. With two, one works while the other waits, but a thread has 64 registers.
int blocks_of(const CausalConvolution& problem) { return filter_registers(problem) <= 16 ? 2 : 1; }

// A bound on the channels' data, which the kernel checks.
int dynamic_shared_bytes(const CausalConvolution& problem) {
  constexpr int kSignalBytes = 1152, kOtherBytes = 1088;
  const int signals = problem.silu ? 3 : 2;
  const auto tap_bytes = static_cast<int>(4 * problem.taps());
  return kTransposedChannels * (signals * kSignalBytes + tap_bytes + kOtherBytes);
}

Offer offer(const CausalConvolution& problem, const DeviceDescription& device) {
  if (!problem.is_channels_last()) return Offer::decline("the channels are first");
  if (auto refusal = refusal_of_tensor_cores(problem, device)) return *refusal;
  if (problem.channels() % kMmaVector != 0 || problem.x.alignment() < kFullAlignment) {
    return Offer::decline("the channels are not aligned to {} bytes", kFullAlignment);
  }
  Offer offer;
  for (const int variant : {364, 264}) {
    const int inputs = problem.is_forward() ? 1 : 2;
    const int ring_bytes = variant / 100 * inputs * kThreads * kFullAlignment;
    if (ring_bytes + dynamic_shared_bytes(problem) > device.shared_bytes_per_block) continue;
    offer.variants.push_back(
        {variant, workspace_of(problem, walk_of(problem, variant, device).parts), true});
  }
  return offer.variants.empty() ? Offer::decline("it needs more shared memory") : offer;
}

Launcher prepare(const CausalConvolution& problem, int variant, Gpu& gpu) {
  const int shared_bytes = dynamic_shared_bytes(problem);
  const Kernel kernel = gpu.load(tile_of(problem)
                                     .kernel("transposing_causal", problem)
                                     .with("STAGES", variant / 100)
                                     .with("BLOCKS", blocks_of(problem))
                                     .with("SHARED_BYTES", shared_bytes));
  const TimeWalk walk = walk_of(problem, variant, gpu.description());
  const int64_t blocks = ceil_div(problem.channels(), kTransposedChannels) * walk.parts;
  return launcher_of(problem, walk.parts, gpu, [=](const Operands& operands, void* stream) {
    kernel.launch({{blocks, 1, 1}, kThreads, shared_bytes}, stream, operands, walk);
  });
}

}  // namespace

const Engine& transposing_causal() {
  static const GpuEngine<CausalConvolution> kEngine({5, "transposing_causal", Tier::kMma}, offer,
                                                    prepare);
  return kEngine;
}

}  // namespace glassdnn::cuda
