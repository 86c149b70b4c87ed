// Filter gradients of wide 3x3 convolutions in true fp32, by Winograd's F(3x3, 4x4), whose operands
// pass through the workspace. docs/kernels/convolution.md has the design.
#include <algorithm>

#include "cuda/engines.h"
#include "cuda/ops/convolution/common/window_roles.h"
#include "cuda/ops/convolution/winograd/winograd_common.h"
#include "cuda/ops/convolution/winograd/winograd_staged_parameters.h"

namespace glassdnn::cuda::convolution {
namespace {

using namespace winograd;
using Staged = StagedWinograd;

constexpr int64_t kFloatBytes = 4;
constexpr int64_t kPanelBytes = kFloatBytes * Staged::kPoints * Staged::kPieceSize;
constexpr int64_t kSquareBytes = kFloatBytes * Staged::kPoints * Staged::kLines * Staged::kLines;

// An axis of the filter, in equal slices of whole blocks. The last may be shorter.
struct Slices {
  static constexpr int64_t kMostPanels = 8;  // The sums of a slice then take 36 MiB.

  int64_t panels, each;

  Slices(int64_t lines, int64_t block_panels)
      : panels(round_up(ceil_div(lines, Staged::kLines), block_panels)),
        each(round_up(ceil_div(panels, ceil_div(panels, kMostPanels)), block_panels)) {}
};

// How the 36 GEMMs are cut into slices, their K into chunks, and each chunk into splits.
struct Division {
  Slices filters, channels;
  int64_t tiles_down, tiles_across, steps;
  int64_t splits, chunks;

  Division(const Convolution& problem, const DeviceDescription& device)
      : filters(problem.w.dim(0), Staged::kRowPanels),
        channels(problem.w.dim(1), 1),
        tiles_down(ceil_div(problem.y.dim(2), Staged::kTileSide)),
        tiles_across(ceil_div(problem.y.dim(3), Staged::kTileSide)),
        steps(ceil_div(problem.y.dim(0) * tiles_down * tiles_across, Staged::kTileK)),
        splits(best_splits(device)) {
    constexpr size_t kMostWorkspaceBytes = 256 << 20;
    const int64_t room = std::min(workspace_allowance(problem), kMostWorkspaceBytes) - sums_bytes();
    chunks = ceil_div(steps, room / step_bytes());
  }

  int64_t sums_bytes() const { return splits * filters.each * channels.each * kSquareBytes; }
  int64_t step_bytes() const { return (filters.each + channels.each) * kPanelBytes; }
  size_t workspace_bytes() const { return sums_bytes() + ceil_div(steps, chunks) * step_bytes(); }

 private:
  // Enough for about 8 blocks on each SM, so that the last wave matters little.
  int64_t best_splits(const DeviceDescription& device) const {
    constexpr int64_t kLeastSteps = 8;
    const int64_t squares = filters.each * channels.each;
    const int64_t blocks = Staged::kPoints * squares / Staged::kRowPanels;
    return std::max<int64_t>(1, std::min({9 * device.multiprocessors / blocks, steps / kLeastSteps,
                                          Slices::kMostPanels * Slices::kMostPanels / squares}));
  }
};

Offer offer(const Convolution& problem, const DeviceDescription& device) {
  constexpr int64_t kLeastLines = 128, kLeastSteps = 16;
  if (problem.pass != Convolution::Pass::kFilterGradient) {
    return Offer::decline("it has filter gradients only");
  }
  if (std::string reason = why_unsupported(problem); !reason.empty()) return {{}, reason};
  const Division division(problem, device);
  if (std::min(problem.w.dim(0), problem.w.dim(1)) < kLeastLines || division.steps < kLeastSteps) {
    return Offer::decline("the GEMMs are too small to pay for the transforms");
  }
  const int64_t multiply_adds = division.filters.panels * division.channels.panels *
                                division.steps * Staged::kPoints * Staged::kLines *
                                Staged::kPieceSize;
  // Smaller tiles take 4/9 of the direct sum's multiplications.
  if (2 * static_cast<double>(multiply_adds) > 0.45 * problem.flops()) {
    return Offer::decline("its blocks would be too empty");
  }
  return offer_with(division.workspace_bytes(), problem, device);
}

Launcher prepare(const Convolution& problem, int /*variant*/, Gpu& gpu) {
  const Division division(problem, gpu.description());
  const StagedWinogradParameters fixed{.x = view_of(problem.x),
                                       .dy = view_of(problem.y),
                                       .top = static_cast<int>(-problem.pad[0]),
                                       .left = static_cast<int>(-problem.pad[1]),
                                       .tiles_across = Divisor::of(division.tiles_across),
                                       .tiles_down = Divisor::of(division.tiles_down),
                                       .flips = problem.flips,
                                       .splits = static_cast<int>(division.splits)};
  const Epilogue epilogue(problem);
  const Kernel transform =
      gpu.load(KernelSpec("cuda/ops/convolution/winograd/winograd_staged_transform.cu",
                          "winograd_staged_transform")
                   .with("X_IS_DENSE", problem.x.stride(3) == 1)
                   .with("X_PAIR", aligned_pair(problem.x, fixed.left))
                   .with("DY_IS_DENSE", problem.y.stride(3) == 1)
                   .with("DY_PAIR", aligned_pair(problem.y, 0)));
  const Kernel multiply = gpu.load(
      KernelSpec("cuda/ops/convolution/winograd/winograd_staged_gemm.cu", "winograd_staged_gemm"));
  const Kernel finish =
      gpu.load(epilogue.kernel("ops/convolution/winograd", "winograd_staged_finish"));

  const auto run_slice = [=](StagedWinogradParameters p, const Arguments& run) {
    for (int64_t chunk = 0; chunk < division.chunks; ++chunk) {
      p.first_step = static_cast<int>(division.steps * chunk / division.chunks);
      p.steps = static_cast<int>(division.steps * (chunk + 1) / division.chunks) - p.first_step;
      transform.launch({.grid = {p.steps, 2 * (p.filter_panels + p.channel_panels), 1},
                        .threads = Staged::kTransformThreads},
                       run.stream, p);
      multiply.launch({.grid = {p.channel_panels, p.filter_panels / Staged::kRowPanels,
                                Staged::kPoints * p.splits},
                       .threads = Staged::kGemmThreads},
                      run.stream, p);
    }
    const int filters =
        std::min(p.filter_panels * Staged::kLines, p.dy.extents[1] - p.first_filter);
    finish.launch({.grid = {p.channel_panels, filters, 1}, .threads = Staged::kFinishThreads},
                  run.stream, p, epilogue.bind(run));
  };
  return [=, filters = division.filters, channels = division.channels](const Arguments& run) {
    StagedWinogradParameters p = fixed;
    p.x.data = static_cast<const float*>(run.operands[Convolution::kX]);
    p.dy.data = static_cast<const float*>(run.operands[Convolution::kY]);
    p.sums = static_cast<float*>(run.workspace);
    p.operands = p.sums + division.sums_bytes() / kFloatBytes;
    for (int64_t row = 0; row < filters.panels; row += filters.each) {
      p.first_filter = static_cast<int>(row * Staged::kLines);
      p.filter_panels = static_cast<int>(std::min(filters.each, filters.panels - row));
      for (int64_t column = 0; column < channels.panels; column += channels.each) {
        p.first_channel = static_cast<int>(column * Staged::kLines);
        p.channel_panels = static_cast<int>(std::min(channels.each, channels.panels - column));
        run_slice(p, run);
      }
    }
  };
}

}  // namespace

const Engine& winograd_staged() {
  static const GpuEngine<Convolution> kEngine({11, "winograd_staged", Tier::kMma}, offer, prepare);
  return kEngine;
}

}  // namespace glassdnn::cuda::convolution
