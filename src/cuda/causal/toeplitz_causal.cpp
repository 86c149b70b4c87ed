// The two engines for long filters. A variant's number is 100 for each resident warp of an SM, plus
// the tiles of a part.

#include <algorithm>

#include "base/math.h"
#include "cuda/causal/time_tile.h"
#include "cuda/engines.h"
#include "cuda/runtime/tensor_mapping.h"

namespace glassdnn::cuda {
namespace {

using namespace causal;

constexpr int kLanes = 32, kVector = 8;
constexpr int kLeastTaps = 16;          // Shorter filters are not bound by fp32 arithmetic.
constexpr int kMostProjectionTaps = 4;  // For them and their gradients to fit in registers.

constexpr int kRowVectors = 8;

class Schedule {
 public:
  Schedule(const CausalConvolution& problem, int variant, const DeviceDescription& device,
           bool uses_tma)
      : problem_(problem),
        flags_(variant / 10000),
        uses_tma_(uses_tma),
        channels_(problem.is_channels_last() ? kTransposedChannels : 1),
        resident_warps_(variant / 100 % 100),
        tile_(problem, kVector, kToeplitzVectors) {
    // The kernels carry what a tile shares with the next, so tiles have no halo.
    tile_.behind = 0;
    tile_.owned = kToeplitzVectors;
    if (uses_tma) tile_.start_sequences_on(kRowVectors);
    walk = tile_.walk(problem, variant % 100, int64_t{device.multiprocessors} * resident_warps_);
  }

  KernelSpec kernel() const {
    const char* plain = uses_tma_ ? "hopper_causal" : "toeplitz_causal";
    return tile_.kernel(problem_.is_gated() ? "toeplitz_gated" : plain, problem_)
        .with("CHANNELS", channels_)
        .with("BLOCKS", resident_warps_ / channels_)
        .with("STAGES", stages())
        .with("BANK_OFFSET", uses_tma_ ? 1 : 4)
        .with("HALVES", flags_ & 1)
        .with("COPIES", flags_ >> 1 & 1)
        .with("SHARED_BYTES", channel_bytes());
  }

  LaunchShape shape() const {
    constexpr int kAlignmentAndBarriers = 768;
    const int buffers = 1 + stages() * (problem_.is_forward() ? 1 : 2);
    const int tma_bytes = channels_ * buffers * kSectorRowBytes + kAlignmentAndBarriers;
    return {{ceil_div(problem_.channels(), channels_) * walk.parts, 1, 1},
            channels_ * kLanes,
            channel_bytes() + (uses_tma_ ? tma_bytes : 0)};
  }

  TimeWalk walk{};

 private:
  int stages() const { return 1 + (flags_ >> 2); }

  // A bound on the plain kernels' signals and bands, which they check.
  int channel_bytes() const {
    if (problem_.is_gated()) return 0;
    constexpr int kPaddingBytes = 128;
    const auto margin = static_cast<int>(round_up(ceil_div(problem_.taps() - 1, kVector), 2));
    const int signal_bytes = (kToeplitzVectors + margin) * 9 / 8 * kFullAlignment;
    const int signals = problem_.is_forward() ? 1 : 2 + (problem_.silu ? 1 : 0);
    const int band_bytes = std::max(signals - 1, 1) * 4 * kVector * (margin + 2);
    return channels_ * (signals * signal_bytes + band_bytes + kPaddingBytes);
  }

  const CausalConvolution& problem_;
  int flags_;
  bool uses_tma_;
  int channels_, resident_warps_;
  TimeTile tile_;
};

std::vector<int> variants_of(const CausalConvolution& problem, bool uses_tma) {
  if (uses_tma && problem.is_forward()) return {1664, 41664, 81664, 41604};
  if (uses_tma) return {1664, 21664, 31664, 21604};
  if (problem.is_channels_last())
    return problem.is_forward() ? std::vector{1664} : std::vector{11664, 31664};
  if (problem.is_gated()) {
    if (problem.is_forward()) return {832, 804};
    return {832, 20832, 804};
  }
  if (problem.is_forward()) return {2002, 2001, 1602};
  return {1216, 21216, 31616, 21616};
}

template <bool kUsesTma>
Offer offer(const CausalConvolution& problem, const DeviceDescription& device) {
  if (kUsesTma && !problem.is_channels_last()) return Offer::decline("the channels are first");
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
  // Vectors of x and positions of a line, with its gaps, have 31-bit indices.
  if (problem.x.elements() >= int64_t{1} << 34 ||
      problem.batch() * (problem.length() + 512) > INT32_MAX) {
    return Offer::decline("it is too large for 32-bit indices");
  }
  Offer offer;
  for (const int variant : variants_of(problem, kUsesTma)) {
    const Schedule schedule(problem, variant, device, kUsesTma);
    if (schedule.shape().shared_bytes > device.shared_bytes_per_block) continue;
    offer.variants.push_back({variant, workspace_of(problem, schedule.walk.parts), true});
  }
  return offer.variants.empty() ? Offer::decline("it needs more shared memory") : offer;
}

template <bool kUsesTma>
Launcher prepare(const CausalConvolution& problem, int variant, Gpu& gpu) {
  const Schedule schedule(problem, variant, gpu.description(), kUsesTma);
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

}  // namespace glassdnn::cuda
