#include <algorithm>
#include <optional>

#include "base/math.h"
#include "cuda/device/warpgroup.h"
#include "cuda/engines.h"
#include "cuda/ops/attention/common/coarse_rows.h"
#include "cuda/ops/attention/common/spoiled_rows.h"
#include "cuda/ops/attention/sm90/hopper_tilings.h"
#include "cuda/runtime/tensor_mapping.h"

namespace glassdnn::cuda::attention {
namespace {

using namespace sweep;
using enum Attention::Operand;

constexpr int64_t kLeastJointPlanes = 8;

bool has_lengths(const Attention& problem) {
  return problem.has_query_lengths || problem.has_key_lengths;
}

// The TMA tensor map of one operand. hopper_parameters.h explains the shifted form.
TensorMapping mapping_of(const Attention& problem, const Tensor& tensor, int box_positions) {
  const Dims box{kPanelElements, box_positions, 1, 1, 1};
  if (!has_lengths(problem)) {
    return TensorMapping::tiled({tensor.dim(3), tensor.dim(2), tensor.dim(1), tensor.dim(0), 1},
                                box)
        .with_strides({tensor.stride(2), tensor.stride(1), tensor.stride(0), 0});
  }
  constexpr int64_t kOverflowingStride = (uint64_t{1} << 63) / kShiftedPositions;
  return TensorMapping::tiled({tensor.dim(3), kShiftedPositions, tensor.dim(1), INT_MAX, INT_MAX},
                              box)
      .with_strides({tensor.stride(2), tensor.stride(1), kShiftElements,
                     kOverflowingStride - tensor.stride(2)})
      .partly_backed();
}

// The rows of a work tile. Using fewer warpgroups gives more tiles, which may fill the GPU better.
int work_tile_rows(const Attention& problem, const Tiling& tiling,
                   const DeviceDescription& device) {
  if (tiling.role != kOutput) return tiling.block_rows();
  const auto time = [&](int warpgroups) {
    const int64_t work_tiles = problem.batch() * problem.heads() *
                               ceil_div(problem.queries(), warpgroups * kWarpgroupRows);
    // Time is not proportional to the warpgroups: a lone one cannot overlap its
    // MMAs and exponentials.
    return ceil_div(work_tiles, device.multiprocessors) * (warpgroups + tiling.warpgroups);
  };
  int best = tiling.warpgroups;
  for (int warpgroups = best - 1; warpgroups > 0; --warpgroups) {
    if (time(warpgroups) < time(best)) best = warpgroups;
  }
  return best * kWarpgroupRows;
}

Schedule schedule_of(const Attention& problem, const Tiling& tiling,
                     const DeviceDescription& device) {
  const Tensor& held = tiling.holds_keys() ? problem.k : problem.q;
  const Tensor& streamed = tiling.holds_keys() ? problem.q : problem.k;
  const int64_t planes = problem.batch() * held.dim(1);
  const int rows = work_tile_rows(problem, tiling, device);
  const int64_t tiles = ceil_div(held.dim(2), rows);
  // Each half of L2 keeps its own copy of what all blocks read.
  const int64_t streamed_bytes = streamed.elements() / streamed.dim(3) *
                                 (problem.qk_size() + problem.v_size()) * size_of(problem.type());
  // Blocks that add to the same part of dq should not start together.
  const int64_t most_sections =
      tiling.role == kAllGradients ? ceil_div(planes, kLeastJointPlanes) : planes;
  const int64_t sections =
      is_uneven(problem) || tiling.role == kAllGradients
          ? std::min(most_sections, ceil_div(streamed_bytes, device.l2_bytes / 3))
          : planes;
  const int64_t section_planes = ceil_div(planes, sections);
  const int64_t places = round_up(planes, section_planes);
  return {.work_tiles = static_cast<int>(places * tiles),
          .work_tile_rows = rows,
          .section_planes = Divisor::of(section_planes),
          .tiles = Divisor::of(tiles),
          .absent_planes = static_cast<int>(places - planes),
          .heads = Divisor::of(held.dim(1))};
}

KernelSpec spec_of(const Attention& problem, const Tiling& tiling) {
  const std::string name = tiling.role == kOutput         ? "hopper_forward"
                           : tiling.role == kAllGradients ? "hopper_joint_backward"
                                                          : "hopper_backward";
  return attention_kernel(format("cuda/ops/attention/sm90/{}.cu", name), name, problem)
      .with("ROLE", tiling.role)
      .with("QK_SIZE", tiling.qk_size)
      .with("V_SIZE", tiling.v_size)
      .with("WARPGROUPS", tiling.warpgroups)
      .with("COLUMNS", tiling.columns)
      .with("HOLDS_IN_REGISTERS", tiling.holds_in_registers)
      .with("HELD_STAGES", tiling.held_stages)
      .with("QK_STAGES", tiling.qk_stages)
      .with("V_STAGES", tiling.v_stages);
}

// One launch.
class Sweep {
 public:
  Sweep(const Attention& problem, const Tiling& tiling, Gpu& gpu)
      : kernel_(gpu.load(spec_of(problem, tiling))),
        schedule_(schedule_of(problem, tiling, gpu.description())) {
    const int blocks = std::min(schedule_.work_tiles, gpu.description().multiprocessors);
    uses_tile_counter_ =
        tiling.role == kAllGradients || (is_uneven(problem) && schedule_.work_tiles > blocks);
    shape_ = {.grid = {blocks, 1, 1},
              .threads = (tiling.warpgroups + 1) * kWarpgroupThreads,
              .shared_bytes = tiling.data_bytes() + kSharedOverhead};
    const auto add = [&](TensorMap Parameters::*map, Attention::Operand operand, bool is_held) {
      const int positions = is_held ? kWarpgroupRows : tiling.columns;
      sources_.push_back({map, operand, mapping_of(problem, problem.tensor(operand), positions)});
    };
    add(&Parameters::q, kQ, !tiling.holds_keys());
    add(&Parameters::k, kK, tiling.holds_keys());
    add(&Parameters::v, kV, tiling.holds_keys());
    if (tiling.role != kOutput) add(&Parameters::d_o, kDo, !tiling.holds_keys());
    if (tiling.role == kQueryGradient) add(&Parameters::o, kO, true);
  }

  bool uses_tile_counter() const { return uses_tile_counter_; }

  // Fills in the parameters that differ between launches, apart from the tile counters.
  void launch(Parameters& parameters, const Arguments& run) const {
    for (const auto& [map, operand, mapping] : sources_) {
      parameters.*map = mapping.at(run.operands[operand]);
    }
    parameters.schedule = schedule_;
    kernel_.launch(shape_, run.stream, parameters);
  }

 private:
  struct Source {
    TensorMap Parameters::*map;
    Attention::Operand operand;
    TensorMapping mapping;
  };

  Kernel kernel_;
  Schedule schedule_;
  bool uses_tile_counter_;
  LaunchShape shape_;
  std::vector<Source> sources_;
};

// The workspace begins with a tile counter for each sweep. The members give byte
// offsets of the rest.
struct Workspace {
  int padded_queries = 0;
  size_t row_terms = kWorkspaceAlignment, flags = 0, squares = 0, bytes = 0;

  Workspace(const Attention& problem, const std::vector<Tiling>& tilings) {
    if (!problem.is_backward()) {
      bytes = is_uneven(problem) ? kWorkspaceAlignment : 0;
      return;
    }
    for (const Tiling& tiling : tilings) {
      if (!tiling.holds_keys()) continue;
      padded_queries =
          std::max(padded_queries, static_cast<int>(round_up(problem.queries(), tiling.columns)));
    }
    const int64_t rows = problem.batch() * problem.heads() * padded_queries;
    const int64_t square_count =
        tilings[0].role == kAllGradients ? rows / kWarpgroupRows * tilings[0].qk_panels() : 0;
    flags = row_terms + rows / 2 * sizeof(TermPair);
    squares = flags + round_up(square_count * int64_t{sizeof(int)}, kWorkspaceAlignment);
    bytes = squares + square_count * kSumSquareBytes;
  }
};

Parameters parameters_of(const Attention& problem, const Workspace& layout, const Arguments& run) {
  const auto at = [&](size_t offset) -> void* {
    return problem.is_backward() ? static_cast<char*>(run.workspace) + offset : nullptr;
  };
  return {.maps_are_shifted = has_lengths(problem),
          .attention = attention::parameters_of(problem, run),
          .padded_queries = layout.padded_queries,
          .row_terms = static_cast<TermPair*>(at(layout.row_terms)),
          .squares = at(layout.squares),
          .flags = static_cast<int*>(at(layout.flags))};
}

std::string why_unsupported(const Attention& problem, const DeviceDescription& device) {
  // TMA's coordinates are 32-bit, and so is the count of work tiles.
  constexpr int64_t kMaxSpan = int64_t{INT_MAX} * kShiftElements / 2;
  if (!device.has_wgmma()) return format("it needs sm_90, not sm_{}", device.architecture);
  if (std::string reason = why_unsupported_by_tensor_cores(problem); !reason.empty()) return reason;
  if (problem.is_paged()) return "keys or values are paged";
  if (problem.k.dim(1) != problem.v.dim(1)) return "k and v differ in their number of heads";
  if (problem.block_mask.present()) return "there is a block mask";
  if (problem.mask.present()) return "the dropout mask is a tensor";
  if (problem.max.present() || problem.sum.present()) return "it does not find each row's maximum";
  if (problem.bias.present() && (problem.bias.stride(3) != 1 || size_of(problem.bias.type()) > 4)) {
    return "the bias is in fp64, or its rows are not dense";
  }
  if (problem.dbias.present()) return "it gives no gradient of the bias";
  for (const Attention::Operand operand : {kQ, kK, kV, kO, kDo}) {
    const Tensor& tensor = problem.tensor(operand);
    if (!tensor.present()) continue;
    if (tensor.span() > kMaxSpan || tensor.elements() > kMaxSpan) {
      return format("{} is too large", to_string(tensor));
    }
  }
  return {};
}

Offer offer(const Attention& problem, const DeviceDescription& device) {
  if (std::string reason = why_unsupported(problem, device); !reason.empty()) return {{}, reason};
  return {{{0, Workspace(problem, choose_tilings(problem, device)).bytes, true}}, {}};
}

Launcher joint_launcher(const Attention& problem, const Tiling& tiling, Gpu& gpu) {
  const KernelSpec spec = spec_of(problem, tiling);
  const Workspace layout(problem, {tiling});
  const LaunchShape by_queries{
      .grid = {problem.batch() * problem.heads() * layout.padded_queries / kWarpgroupRows, 1, 1},
      .threads = kWarpgroupThreads};
  return [=, begin = gpu.load(spec.sibling("begin_joint_backward")),
          sweep = Sweep(problem, tiling, gpu), end = gpu.load(spec.sibling("end_joint_backward")),
          spoiled_rows = SpoiledRowsStep(problem, kWarpgroupRows, gpu),
          coarse_rows = CoarseRowsStep(problem, gpu)](const Arguments& run) {
    Parameters parameters = parameters_of(problem, layout, run);
    parameters.tile_counter = static_cast<int*>(run.workspace);
    begin.launch(by_queries, run.stream, parameters);
    sweep.launch(parameters, run);
    end.launch(by_queries, run.stream, parameters);
    spoiled_rows.launch(parameters.attention, run);
    coarse_rows.launch(parameters.attention, run);
  };
}

Launcher launcher_of(const Attention& problem, const std::vector<Tiling>& tilings, Gpu& gpu) {
  if (tilings[0].role == kAllGradients) return joint_launcher(problem, tilings[0], gpu);
  std::vector<Sweep> sweeps;
  sweeps.reserve(tilings.size());
  for (const Tiling& tiling : tilings) sweeps.emplace_back(problem, tiling, gpu);
  const Kernel clear = gpu.load(spec_of(problem, tilings[0]).sibling("clear_tile_counter"));
  std::optional<CoarseRowsStep> coarse_rows;
  if (problem.is_backward()) coarse_rows.emplace(problem, gpu);
  return [=, layout = Workspace(problem, tilings),
          spoiled_rows = SpoiledRowsStep(problem, kWarpgroupRows, gpu)](const Arguments& run) {
    const auto tile_counter = [&](size_t sweep) {
      return sweep < sweeps.size() && sweeps[sweep].uses_tile_counter()
                 ? static_cast<int*>(run.workspace) + sweep
                 : nullptr;
    };
    Parameters parameters = parameters_of(problem, layout, run);
    if (tile_counter(0) != nullptr) clear.launch({.threads = 1}, run.stream, tile_counter(0));
    for (size_t sweep = 0; sweep < sweeps.size(); ++sweep) {
      parameters.tile_counter = tile_counter(sweep);
      parameters.next_tile_counter = tile_counter(sweep + 1);
      sweeps[sweep].launch(parameters, run);
    }
    spoiled_rows.launch(parameters.attention, run);
    if (coarse_rows) coarse_rows->launch(parameters.attention, run);
  };
}

Launcher prepare(const Attention& problem, int /*variant*/, Gpu& gpu) {
  return launcher_of(problem, choose_tilings(problem, gpu.description()), gpu);
}

}  // namespace

const Engine& hopper_attention() {
  static const GpuEngine<Attention> kEngine({3, "hopper_attention", Tier::kHopper}, offer, prepare);
  return kEngine;
}

}  // namespace glassdnn::cuda::attention
