// 3x3 convolutions in true fp32, by Winograd's F(2x2, 3x3). docs/kernels/convolution.md has the
// design.
#include <algorithm>

#include "cuda/engines.h"
#include "cuda/gemm/common/split_k_launcher.h"
#include "cuda/ops/convolution/sm90/hopper_common.h"
#include "cuda/ops/convolution/winograd/winograd_common.h"

namespace glassdnn::cuda::convolution {
namespace {

using namespace winograd;
using Pass = Convolution::Pass;

constexpr int64_t kStepFilterBytes = 4 * Winograd::kPoints * Winograd::kTileK * Winograd::kRows;

// How the sixteen GEMMs are cut into blocks.
struct Division {
  int64_t tiles_down, tiles_across, tiles;
  int64_t row_blocks, column_blocks, steps;
  int64_t splits = 1;
  size_t partial_bytes = 0;  // The transformed filter follows them.
  size_t workspace_bytes;

  Division(const Convolution& problem, const DeviceDescription& device) {
    const WindowRoles roles(problem);
    const bool to_filter = problem.pass == Pass::kFilterGradient;
    tiles_down = ceil_div(roles.pixels.dim(2), 2);
    tiles_across = ceil_div(roles.pixels.dim(3), 2);
    tiles = roles.pixels.dim(0) * tiles_down * tiles_across;
    row_blocks = ceil_div(roles.columns, Winograd::kRows);
    column_blocks = ceil_div(to_filter ? roles.channels : tiles, Winograd::kColumns);
    steps = ceil_div(to_filter ? tiles : roles.channels, Winograd::kTileK);
    splits = best_splits(SplitKReduction::most_splits(problem.type(), problem.result()), device);
    if (splits > 1) {
      partial_bytes =
          round_up(SplitKReduction::workspace_bytes(problem.type(), problem.result(), splits),
                   kWorkspaceAlignment);
    }
    workspace_bytes = partial_bytes + (to_filter ? 0 : row_blocks * steps * kStepFilterBytes);
  }

  int64_t blocks() const { return row_blocks * column_blocks * splits; }

 private:
  int64_t best_splits(int64_t most, const DeviceDescription& device) const {
    constexpr int64_t kStepsToStartAndFinish = 4;
    constexpr int64_t kStepsToAddSplits = 8;
    const int64_t unsplit = row_blocks * column_blocks;
    const auto time = [&](int64_t count) {
      return ceil_div(unsplit * count, device.multiprocessors) *
                 (ceil_div(steps, count) + kStepsToStartAndFinish) +
             (count > 1 ? kStepsToAddSplits : 0);
    };
    int64_t best = 1;
    for (int64_t waves = 1; waves <= 4; ++waves) {
      const int64_t count =
          std::clamp<int64_t>(waves * device.multiprocessors / unsplit, 1, std::min(most, steps));
      if (time(count) < time(best)) best = count;
    }
    return best;
  }
};

Offer offer(const Convolution& problem, const DeviceDescription& device) {
  if (std::string reason = why_unsupported(problem); !reason.empty()) return {{}, reason};
  if (device.shared_bytes_per_block < Winograd::kSharedBytes) {
    return Offer::decline("it needs {} bytes of shared memory", Winograd::kSharedBytes);
  }
  const Division division(problem, device);
  const int64_t multiply_adds = division.row_blocks * division.column_blocks * division.steps *
                                Winograd::kPoints * Winograd::kRows * Winograd::kColumns *
                                Winograd::kTileK;
  if (2 * static_cast<double>(multiply_adds) > problem.flops()) {
    return Offer::decline("its blocks would be mostly empty");
  }
  if (division.workspace_bytes > workspace_allowance(problem)) {
    return Offer::decline("the transformed filter would be larger than the tensors");
  }
  return offer_with(division.workspace_bytes, problem, device);
}

WinogradParameters parameters_of(const Convolution& problem, const Division& division) {
  const WindowRoles roles(problem);
  const auto start = [&](int axis) {
    return static_cast<int>(roles.backward ? problem.pad[axis] - 2 : -problem.pad[axis]);
  };
  WinogradTensor filter = view_of(roles.backward ? hopper::transposed(problem.w) : problem.w);
  if (roles.backward != problem.flips) {
    for (const int axis : {2, 3}) filter.strides[axis] *= -1;
  }
  return {.source = view_of(roles.source),
          .pixels = view_of(roles.pixels),
          .filter = filter,
          .top = start(0),
          .left = start(1),
          .tiles_across = Divisor::of(division.tiles_across),
          .tiles_down = Divisor::of(division.tiles_down),
          .row_blocks = Divisor::of(division.row_blocks),
          .column_blocks = Divisor::of(division.column_blocks),
          .steps = static_cast<int>(division.steps),
          .splits = static_cast<int>(division.splits),
          .flips = problem.flips};
}

Launcher prepare(const Convolution& problem, int /*variant*/, Gpu& gpu) {
  const Division division(problem, gpu.description());
  const LaunchShape shape{.grid = {division.blocks(), 1, 1},
                          .threads = Winograd::kThreads,
                          .shared_bytes = Winograd::kSharedBytes};
  const WinogradParameters fixed = parameters_of(problem, division);
  const auto bind = [fixed, source = problem.first_factor()](const Arguments& run) {
    const auto data = [&](int operand) { return static_cast<const float*>(run.operands[operand]); };
    WinogradParameters bound = fixed;
    bound.source.data = data(source);
    bound.pixels.data = data(Convolution::kY);
    // A reversed axis starts at its last tap.
    bound.filter.data = data(Convolution::kW) -
                        2 * std::min<int64_t>(fixed.filter.strides[2] + fixed.filter.strides[3], 0);
    return bound;
  };
  const auto kernel_of = [&](const Epilogue& epilogue, std::string_view name) {
    return epilogue.kernel("ops/convolution/winograd", name)
        .with("SOURCE_PAIR", aligned_pair(WindowRoles(problem).source, fixed.left))
        .with("SOURCE_IS_DENSE", fixed.source.strides[3] == 1);
  };
  if (problem.pass == Pass::kFilterGradient) {
    return split_k_launcher(
        Epilogue(problem), division.splits, gpu,
        [&](const Epilogue& epilogue) {
          return kernel_of(epilogue, "winograd_filter_gradient")
              .with("PIXELS_PAIR", aligned_pair(problem.y, 0))
              .with("PIXELS_ARE_DENSE", fixed.pixels.strides[3] == 1);
        },
        [=](const Kernel& kernel, const Arguments& run, const EpilogueParameters& epilogue) {
          kernel.launch(shape, run.stream, bind(run), epilogue);
        });
  }
  const Kernel transform =
      gpu.load({"cuda/ops/convolution/winograd/winograd_filter.cu", "winograd_filter"});
  const LaunchShape transform_shape{.grid = {division.row_blocks * division.steps, 1, 1},
                                    .threads = Winograd::kRows * Winograd::kTileK};
  return split_k_launcher(
      Epilogue(problem), division.splits, gpu,
      [&](const Epilogue& epilogue) { return kernel_of(epilogue, "winograd_convolution"); },
      [=](const Kernel& kernel, const Arguments& run, const EpilogueParameters& epilogue) {
        const WinogradParameters bound = bind(run);
        void* const filter = static_cast<char*>(run.workspace) + division.partial_bytes;
        transform.launch(transform_shape, run.stream, bound.filter, filter,
                         Divisor::of(bound.steps));
        kernel.launch(shape, run.stream, filter, bound, epilogue);
      });
}

}  // namespace

const Engine& winograd_convolution() {
  static const GpuEngine<Convolution> kEngine({10, "winograd_convolution", Tier::kMma}, offer,
                                              prepare);
  return kEngine;
}

}  // namespace glassdnn::cuda::convolution
