// The forward pass for few queries, whose time goes to reading k and v. The heads that share them
// become rows of one tile, so that they are read once, and blocks split the keys to fill the GPU.

#include <algorithm>
#include <bit>
#include <numeric>

#include "base/math.h"
#include "cuda/engines.h"
#include "cuda/ops/attention/common/spoiled_rows.h"
#include "cuda/ops/attention/sm80/mma_tiling.h"

namespace glassdnn::cuda::attention {
namespace {

constexpr int kMostQueries = 32;
constexpr int kMergeWarps = 8;

struct Schedule {
  int64_t pack, units, row_tiles, splits;
  AttentionTiling tiling{MmaKernel::kForward};
  int64_t rows;  // Of o.

  Schedule(const Attention& problem, const DeviceDescription& device)
      : pack(std::gcd(problem.heads() / problem.k.dim(1), problem.heads() / problem.v.dim(1))),
        units(problem.heads() / pack),
        rows(problem.batch() * problem.heads() * problem.queries()) {
    const auto slabs = static_cast<uint64_t>(ceil_div(pack * problem.queries(), 16));
    // Four warps copy fastest. With paging, more blocks of fewer warps hide the
    // page lookups better.
    tiling.warps =
        problem.is_paged() ? static_cast<int>(std::min<uint64_t>(std::bit_ceil(slabs), 4)) : 4;
    tiling.step = 64;
    tiling = tiling.fitted(problem, device);
    row_tiles = ceil_div(pack * problem.queries(), tiling.rows());

    // Samples of unequal lengths need more splits to keep the GPU full.
    const int64_t blocks_each = problem.has_key_lengths || problem.is_paged() ? 4 : 2;
    const int64_t seen =
        std::min(problem.keys, std::max<int64_t>(problem.left, 0) + problem.queries());
    const int64_t steps = ceil_div(seen, tiling.step);
    const int64_t wanted =
        blocks_each * device.multiprocessors / (problem.batch() * units * row_tiles);
    splits = ceil_div(steps, ceil_div(steps, std::clamp<int64_t>(wanted, 1, ceil_div(steps, 2))));
  }

  int64_t partial_o_bytes(const Attention& problem) const {
    return rows * splits * problem.v_size() * 4;
  }
  size_t workspace_bytes(const Attention& problem) const {
    return splits == 1 ? 0 : partial_o_bytes(problem) + rows * splits * 8;
  }
};

Offer offer(const Attention& problem, const DeviceDescription& device) {
  if (problem.is_backward()) return Offer::decline("it has no backward pass");
  if (problem.queries() > kMostQueries) {
    return Offer::decline("it takes up to {} queries", kMostQueries);
  }
  if (problem.has_dropout() || problem.block_mask.present()) {
    return Offer::decline("it takes no dropout and no block mask");
  }
  if (std::string reason = why_unsupported_by_mma(problem, device); !reason.empty()) {
    return {{}, std::move(reason)};
  }
  return {{{0, Schedule(problem, device).workspace_bytes(problem), true}}, {}};
}

Launcher prepare(const Attention& problem, int /*variant*/, Gpu& gpu) {
  const Schedule schedule(problem, gpu.description());
  const Kernel forward = gpu.load(schedule.tiling.spec(problem).with("PACKS_HEADS", true));
  // Loaded even without splits, so that a growing KV cache never triggers another compilation.
  const Kernel merge = gpu.load(
      attention_kernel("cuda/ops/attention/sm80/merge_splits.cu", "merge_splits", problem.type())
          .with("V_WIDTH", round_up(problem.v_size(), 128))
          .with("MOST_WARPS", kMergeWarps));
  const LaunchShape forward_shape = schedule.tiling.shape(
      problem, problem.batch() * schedule.splits * schedule.units * schedule.row_tiles);
  const auto merge_warps = std::min<int64_t>(ceil_div(schedule.splits, 4), kMergeWarps);
  const LaunchShape merge_shape{.grid = {schedule.rows, 1, 1},
                                .threads = 32 * static_cast<int>(merge_warps)};
  return [=, spoiled_rows = SpoiledRowsStep(problem, 1, gpu)](const Arguments& arguments) {
    const AttentionParameters parameters = parameters_of(problem, arguments);
    ForwardWork work{Divisor::of(schedule.row_tiles),
                     Divisor::of(schedule.units),
                     Divisor::of(schedule.splits),
                     Divisor::of(schedule.pack),
                     nullptr,
                     nullptr};
    if (schedule.splits > 1) {
      work.partial_o = static_cast<float*>(arguments.workspace);
      work.partial_totals = work.partial_o + schedule.partial_o_bytes(problem) / 4;
    }
    forward.launch(forward_shape, arguments.stream, parameters, work);
    if (schedule.splits > 1) merge.launch(merge_shape, arguments.stream, parameters, work);
    spoiled_rows.launch(parameters, arguments);
  };
}

}  // namespace

const Engine& decode_attention() {
  static const GpuEngine<Attention> kEngine({4, "decode_attention", Tier::kMma}, offer, prepare);
  return kEngine;
}

}  // namespace glassdnn::cuda::attention
