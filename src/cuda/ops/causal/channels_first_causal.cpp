// A variant's number is 100 for each stage of the prefetcher, plus the tiles that a warp takes.

#include <algorithm>
#include <bit>

#include "base/math.h"
#include "cuda/engines.h"
#include "cuda/ops/causal/time_tile.h"

namespace glassdnn::cuda::causal {
namespace {

constexpr int kLanes = 32;
// With more of a warp in the halos, or more taps in registers, the general engine is faster.
constexpr int kLeastOwnedLanes = 24, kMostTaps = 48;

TimeTile tile_of(const CausalConvolution& problem) {
  return {problem, kFullAlignment / size_of(problem.x.type()), kLanes};
}

TimeWalk walk_of(const CausalConvolution& problem, int variant, const DeviceDescription& device) {
  constexpr int kLeastWarpsPerMultiprocessor = 32;
  return tile_of(problem).walk(problem, variant % 100,
                               device.multiprocessors * kLeastWarpsPerMultiprocessor);
}

// Short parts keep the resident warps close together in memory, but each must amortize loading its
// taps, and in the backward pass storing as many partial sums.
int tiles_per_part(const CausalConvolution& problem) {
  const int rows = problem.is_gated() ? CausalConvolution::kProjections : 1;
  const int64_t tiles = problem.taps() / (problem.is_forward() ? 2 : 1) / rows;
  return static_cast<int>(std::bit_floor<uint64_t>(std::max<int64_t>(tiles, 4)));
}

Offer offer(const CausalConvolution& problem, const DeviceDescription& device) {
  if (problem.is_channels_last()) return Offer::decline("the channels are last");
  const int64_t taps = problem.taps() + CausalConvolution::kProjections * problem.projection_taps();
  if (tile_of(problem).owned < kLeastOwnedLanes || taps > kMostTaps) {
    return Offer::decline("the filters are too long for a warp");
  }
  Offer offer;
  const int tiles = tiles_per_part(problem);
  const int stages = tiles > 4 ? 4 : 2;  // The shortest parts end before a deep pipeline pays off.
  for (const int variant : {100 * stages + tiles, 400 + 2 * tiles}) {
    offer.variants.push_back(
        {variant, workspace_of(problem, walk_of(problem, variant, device).parts)});
  }
  return offer;
}

Launcher prepare(const CausalConvolution& problem, int variant, Gpu& gpu) {
  const Kernel kernel = gpu.load(
      tile_of(problem).kernel("channels_first_causal", problem).with("STAGES", variant / 100));
  const TimeWalk walk = walk_of(problem, variant, gpu.description());
  const int64_t blocks = ceil_div(problem.channels() * walk.parts, kStreamThreads / kLanes);
  return launcher_of(problem, walk.parts, gpu, [=](const Operands& operands, void* stream) {
    kernel.launch({{blocks, 1, 1}, kStreamThreads}, stream, operands, walk);
  });
}

}  // namespace

const Engine& channels_first_causal() {
  static const GpuEngine<CausalConvolution> kEngine({2, "channels_first_causal", Tier::kMma}, offer,
                                                    prepare);
  return kEngine;
}

}  // namespace glassdnn::cuda::causal
