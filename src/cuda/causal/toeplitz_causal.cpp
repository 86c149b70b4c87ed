// A variant's number is 100 for each resident warp of a multiprocessor, plus the tiles of a part.

#include <algorithm>

#include "base/math.h"
#include "cuda/causal/time_tile.h"
#include "cuda/engines.h"

namespace glassdnn::cuda {
namespace {

using namespace causal;

constexpr int kLanes = 32, kVector = 8;
constexpr int kLeastTaps = 16;          // Shorter filters are not bound by fp32 arithmetic.
constexpr int kMostProjectionTaps = 4;  // For them and their gradients to fit in registers.

// The kernels carry what a tile shares with the next, so tiles have no halo.
TimeTile tile_of(const CausalConvolution& problem) {
  TimeTile tile(problem, kVector, kToeplitzVectors);
  tile.behind = 0;
  tile.owned = kToeplitzVectors;
  return tile;
}

int warps_of_block(const CausalConvolution& problem) {
  return problem.is_channels_last() ? kTransposedChannels : 1;
}

TimeWalk walk_of(const CausalConvolution& problem, int variant, const DeviceDescription& device) {
  return tile_of(problem).walk(problem, variant % 100,
                               int64_t{device.multiprocessors} * (variant / 100));
}

// A bound on the plain kernel's data, which it checks.
int dynamic_shared_bytes(const CausalConvolution& problem) {
  if (problem.is_gated()) return 0;
  constexpr int kPaddingBytes = 128;
  const auto margin = static_cast<int>(round_up(ceil_div(problem.taps() - 1, kVector), 2));
  const int signal_bytes = (kToeplitzVectors + margin) * 9 / 8 * kFullAlignment;
  const int signals = problem.is_forward() ? 1 : 2 + (problem.silu ? 1 : 0);
  const int band_bytes = std::max(signals - 1, 1) * 4 * kVector * (margin + 2);
  return warps_of_block(problem) * (signals * signal_bytes + band_bytes + kPaddingBytes);
}

std::vector<int> variants_of(const CausalConvolution& problem) {
  if (problem.is_channels_last()) return {1664, 1604};
  if (problem.is_gated()) {
    if (problem.is_forward()) return {1232, 1632, 832};
    return {832, 1032};
  }
  if (problem.is_forward()) return {2008, 2004, 2002, 2404, 1608, 1604};
  return {1616, 1216, 1604};
}

Offer offer(const CausalConvolution& problem, const DeviceDescription& device) {
  if (device.architecture < 80) return Offer::decline("it needs Ampere or later");
  if (size_of(problem.x.type()) != 2) return Offer::decline("it takes fp16 and bf16 only");
  if (problem.taps() < kLeastTaps) return Offer::decline("it takes {} taps or more", kLeastTaps);
  if (problem.projection_taps() > kMostProjectionTaps) {
    return Offer::decline("it takes up to {} taps in a projection", kMostProjectionTaps);
  }
  if (problem.is_channels_last() &&
      (problem.channels() % kVector != 0 || problem.x.alignment() < kFullAlignment)) {
    return Offer::decline("the channels are not aligned to {} bytes", kFullAlignment);
  }
  if (dynamic_shared_bytes(problem) > device.shared_bytes_per_block) {
    return Offer::decline("it needs more shared memory");
  }
  Offer offer;
  for (const int variant : variants_of(problem)) {
    const TimeWalk walk = walk_of(problem, variant, device);
    if ((walk.tiles + 2) * kToeplitzVectors > INT32_MAX) {
      return Offer::decline("a channel has 2^31 vectors or more");
    }
    offer.variants.push_back({variant, workspace_of(problem, walk.parts), true});
  }
  return offer;
}

Launcher prepare(const CausalConvolution& problem, int variant, Gpu& gpu) {
  const int warps = warps_of_block(problem), shared_bytes = dynamic_shared_bytes(problem);
  const Kernel kernel =
      gpu.load(tile_of(problem)
                   .kernel(problem.is_gated() ? "toeplitz_gated" : "toeplitz_causal", problem)
                   .with("BLOCKS", variant / 100 / warps)
                   .with("SHARED_BYTES", shared_bytes));
  const TimeWalk walk = walk_of(problem, variant, gpu.description());
  const LaunchShape shape{
      {ceil_div(problem.channels(), warps) * walk.parts, 1, 1}, warps * kLanes, shared_bytes};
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
