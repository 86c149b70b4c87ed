// The two engines for long filters. Each has one variant.

#include <algorithm>
#include <ranges>

#include "base/math.h"
#include "cuda/engines.h"
#include "cuda/ops/causal/time_tile.h"
#include "cuda/runtime/tensor_mapping.h"

namespace glassdnn::cuda::causal {
namespace {

constexpr int kLanes = 32, kVector = 8, kRowVectors = 8;
constexpr int kMostProjectionTaps = 4;  // For them and their gradients to fit in registers.

// Shorter filters are not bound by fp32 arithmetic, so tensor cores gain nothing. The threshold is
// higher for channels-last without TMA, where the threads must transpose.
int least_taps(const CausalConvolution& problem, bool uses_tma) {
  return problem.is_channels_last() && !uses_tma ? 21 : 16;
}

class Schedule {
 public:
  Schedule(const CausalConvolution& problem, const DeviceDescription& device, bool uses_tma)
      : problem_(problem),
        uses_tma_(uses_tma),
        channels_(problem.is_channels_last() ? kTransposedChannels : 1),
        tile_(problem, kVector, kToeplitzVectors) {
    // The kernels carry what a tile shares with the next, so tiles have no halo.
    tile_.behind = 0;
    tile_.owned = kToeplitzVectors;
    if (uses_tma) tile_.start_sequences_on(kRowVectors);
    walk = tile_.walk(problem, tiles_per_part(device), 1);
  }

  KernelSpec kernel() const {
    const char* plain = uses_tma_ ? "hopper_causal" : "toeplitz_causal";
    return tile_.kernel(problem_.is_gated() ? "toeplitz_gated" : plain, problem_)
        .with("CHANNELS", channels_)
        .with("BLOCKS", resident_blocks())
        .with("USES_TMA", uses_tma_)
        .with("SHARED_BYTES", channel_bytes());
  }

  LaunchShape shape() const {
    constexpr int kAlignmentAndBarriers = 384;
    const int buffers = problem_.is_forward() ? 2 : 3;
    const int tma_bytes = channels_ * buffers * kSectorRowBytes + kAlignmentAndBarriers;
    return {{ceil_div(problem_.channels(), channels_) * walk.parts, 1, 1},
            channels_ * kLanes,
            channel_bytes() + (uses_tma_ ? tma_bytes : 0)};
  }

  TimeWalk walk{};

 private:
  // On one SM. This sets the registers that a thread may take.
  int resident_blocks() const {
    if (problem_.is_channels_last()) return 1;
    if (problem_.is_gated()) return 8;
    if (problem_.is_forward()) return tile_.is_aligned ? 20 : 16;
    return problem_.taps() > 128 ? 8 : 12;
  }

  // Longer parts amortize their start-up, and shorter ones fill the last wave better.
  int tiles_per_part(const DeviceDescription& device) const {
    // These parts start so cheaply that it pays to keep the resident ones close in memory.
    if (problem_.is_forward() && !problem_.is_gated() && channels_ == 1) return 2;
    constexpr int kMostTiles = 256;
    const bool computes_margin = problem_.is_gated() || (problem_.silu && !problem_.is_forward());
    const int64_t tiles = tile_.walk(problem_, 1, 1).tiles;
    const auto cost = [&](int length) {
      const int64_t parts = ceil_div(tiles, length);
      const int64_t waves = ceil_div(ceil_div(problem_.channels(), channels_) * parts,
                                     device.multiprocessors * resident_blocks());
      return waves * (length + 1 + (computes_margin && parts > 1 ? 1 : 0));
    };
    return std::ranges::min(std::views::iota(1, kMostTiles + 1), {}, cost);
  }

  // An upper bound on the plain kernels' shared memory for signals and the band, which they
  // assert.
  int channel_bytes() const {
    if (problem_.is_gated()) return 0;
    const int64_t margin = round_up(ceil_div(problem_.taps() - 1, kVector), 2);
    const int64_t slots = kToeplitzVectors + margin;
    const int signals = problem_.is_forward() ? 1 : 2 + (problem_.silu ? 1 : 0);
    const int64_t vectors = signals * (slots + (slots - 1) / kRowVectors) + 2 * (margin + 2);
    const int stagger = uses_tma_ ? 1 : 4;
    const int64_t padded = round_up(vectors + 1 - stagger, 8) + stagger;
    return static_cast<int>(channels_ * padded * kFullAlignment);
  }

  const CausalConvolution& problem_;
  bool uses_tma_;
  int channels_;
  TimeTile tile_;
};

template <bool kUsesTma>
Offer offer(const CausalConvolution& problem, const DeviceDescription& device) {
  if (kUsesTma && !problem.is_channels_last()) return Offer::decline("the channels are first");
  if (kUsesTma && !device.has_wgmma()) return Offer::decline("it needs Hopper");
  if (!device.has_async_copies()) return Offer::decline("it needs Ampere or later");
  if (!is_half(problem.x.type())) return Offer::decline("it takes fp16 and bf16 only");
  if (const int least = least_taps(problem, kUsesTma); problem.taps() < least) {
    return Offer::decline("it takes {} taps or more", least);
  }
  if (problem.projection_taps() > kMostProjectionTaps) {
    return Offer::decline("it takes up to {} taps in a projection", kMostProjectionTaps);
  }
  if (problem.is_channels_last() &&
      (problem.channels() % kVector != 0 || problem.x.alignment() < kFullAlignment)) {
    return Offer::decline("the channels are not aligned to {} bytes", kFullAlignment);
  }
  // Vectors of x and positions of a line, with its gaps, have 31-bit indices.
  if (problem.x.elements() >= int64_t{1} << 34 ||
      problem.batch() * (problem.length() + 512) > INT32_MAX) {
    return Offer::decline("it is too large for 32-bit indices");
  }
  const Schedule schedule(problem, device, kUsesTma);
  if (schedule.shape().shared_bytes > device.shared_bytes_per_block) {
    return Offer::decline("it needs more shared memory");
  }
  Offer offer;
  offer.variants.push_back({0, workspace_of(problem, schedule.walk.parts), true});
  return offer;
}

template <bool kUsesTma>
Launcher prepare(const CausalConvolution& problem, int /*variant*/, Gpu& gpu) {
  const Schedule schedule(problem, gpu.description(), kUsesTma);
  const Kernel kernel = gpu.load(schedule.kernel());
  const TimeWalk walk = schedule.walk;
  const LaunchShape shape = schedule.shape();
  const TensorMapping mapping =
      TensorMapping::tiled({problem.channels(), problem.length(), problem.batch()},
                           {kTransposedChannels, int64_t{kRowVectors} * kVector, 1},
                           problem.x.type())
          .with_sector_swizzle();
  const bool has_dy = !problem.is_forward();
  return launcher_of(problem, walk.parts, gpu, [=](const Operands& operands, void* stream) {
    if constexpr (kUsesTma) {
      const SectorMaps maps{
          {mapping.at(operands.inputs[0]), has_dy ? mapping.at(operands.inputs[1]) : TensorMap{}},
          mapping.at(operands.outputs[0])};
      kernel.launch(shape, stream, operands, walk, maps);
    } else {
      kernel.launch(shape, stream, operands, walk);
    }
  });
}

}  // namespace

const Engine& toeplitz_causal() {
  static const GpuEngine<CausalConvolution> kEngine({4, "toeplitz_causal", Tier::kMma},
                                                    offer<false>, prepare<false>);
  return kEngine;
}

const Engine& hopper_causal() {
  static const GpuEngine<CausalConvolution> kEngine({5, "hopper_causal", Tier::kHopper},
                                                    offer<true>, prepare<true>);
  return kEngine;
}

}  // namespace glassdnn::cuda::causal
