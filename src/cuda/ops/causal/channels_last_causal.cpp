// A variant's number is 10000 for each channel of a thread, 100 for each stage, plus the waves.

#include <algorithm>

#include "base/math.h"
#include "cuda/engines.h"
#include "cuda/ops/causal/launch.h"

namespace glassdnn::cuda::causal {
namespace {

constexpr int kMostTaps = 32;  // The main loop is unrolled once per tap.
constexpr int kLeastCopyBytes = 4;
constexpr int kMostStateRegisters = 168;

// The registers for the taps, the bias and the window of x, and backward also for their gradients.
int state_registers(const CausalConvolution& problem, int vector) {
  const int words = size_of(compute_type_of(problem.x.type())) / 4;
  return words * vector * static_cast<int>(2 * problem.taps() + 1) * (problem.is_forward() ? 1 : 2);
}

struct Schedule {
  Schedule(const CausalConvolution& problem, int variant, const DeviceDescription& device)
      : vector(variant / 10000), stages(variant / 100 % 100) {
    constexpr int kOtherRegisters = 32, kRegisters = 65536, kMostBlocks = 8;
    const int registers = state_registers(problem, vector) + kOtherRegisters;
    const int pipeline_bytes = stages * (problem.is_forward() ? 1 : 2) * kStreamThreads * vector *
                               size_of(problem.x.type());
    blocks = std::min({kRegisters / (kStreamThreads * registers), kMostBlocks,
                       device.shared_bytes_per_multiprocessor / (pipeline_bytes + 1024)});

    // Whole waves of equal parts, as long as the halos stay a small share of them.
    const int64_t reach = problem.taps() - 1;
    const int64_t halo = problem.is_forward() ? reach : 2 * reach;
    const int64_t line = problem.batch() * (problem.length() + reach) - reach;
    const int64_t columns = problem.channels() / vector;
    const int64_t threads =
        int64_t{variant % 100} * device.multiprocessors * blocks * kStreamThreads;
    const int64_t parts = std::clamp<int64_t>(threads / columns, 1, kMostParts);
    constexpr int64_t kMostOwned = 1 << 30;
    const int64_t owned = std::min({std::max(ceil_div(line, parts), 2 * halo), line, kMostOwned});
    const int64_t steps = round_up(owned + halo, problem.taps());
    walk = {static_cast<int>(columns), static_cast<int>(ceil_div(line, steps - halo)),
            static_cast<int>(steps)};
  }

  int vector, stages;
  int blocks;  // On one SM.
  ChannelWalk walk;
};

// The stages and the waves. Forward, short parts keep the resident threads close together in
// memory, until their halos cost more. Backward, each part also leaves a row of sums, so there is
// one wave. It needs more stages once the taps' registers leave room for few threads.
int stages_and_waves(const CausalConvolution& problem) {
  if (problem.is_forward()) return problem.taps() <= 8 ? 816 : 804;
  return problem.taps() <= 4 ? 401 : 801;
}

Offer offer(const CausalConvolution& problem, const DeviceDescription& device) {
  if (!problem.is_channels_last()) return Offer::decline("the channels are first");
  if (problem.taps() > kMostTaps) return Offer::decline("it takes up to {} taps", kMostTaps);
  const int size = size_of(problem.x.type());
  Offer offer;
  for (int bytes = problem.x.alignment(); bytes >= std::max(size, kLeastCopyBytes); bytes /= 2) {
    const int vector = bytes / size;
    if (problem.channels() % vector != 0) continue;
    if (state_registers(problem, vector) > kMostStateRegisters) continue;
    const int variant = 10000 * vector + stages_and_waves(problem);
    offer.variants.push_back(
        {variant, workspace_of(problem, Schedule(problem, variant, device).walk.parts)});
    if (offer.variants.size() == 2) break;
  }
  if (!offer.variants.empty()) return offer;
  return Offer::decline("no vector of {} bytes or more is aligned and fits in registers",
                        kLeastCopyBytes);
}

Launcher prepare(const CausalConvolution& problem, int variant, Gpu& gpu) {
  const Schedule schedule(problem, variant, gpu.description());
  const Kernel kernel = gpu.load(kernel_of("channels_last_causal", problem, schedule.vector)
                                     .with("STAGES", schedule.stages)
                                     .with("BLOCKS", schedule.blocks));
  const ChannelWalk walk = schedule.walk;
  const int64_t blocks = ceil_div(int64_t{walk.columns} * walk.parts, kStreamThreads);
  return launcher_of(problem, walk.parts, gpu, [=](const Operands& operands, void* stream) {
    kernel.launch({{blocks, 1, 1}, kStreamThreads}, stream, operands, walk);
  });
}

}  // namespace

const Engine& channels_last_causal() {
  static const GpuEngine<CausalConvolution> kEngine({3, "channels_last_causal", Tier::kMma}, offer,
                                                    prepare);
  return kEngine;
}

}  // namespace glassdnn::cuda::causal
