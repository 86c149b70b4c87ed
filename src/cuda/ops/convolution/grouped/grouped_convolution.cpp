#include <algorithm>
#include <bit>
#include <climits>
#include <optional>

#include "base/math.h"
#include "cuda/engines.h"
#include "cuda/gemm/common/split_k_reduction.h"
#include "cuda/gemm/prologue/prologue.h"
#include "cuda/ops/convolution/common/operand_binder.h"
#include "cuda/ops/convolution/grouped/grouped_parameters.h"

namespace glassdnn::cuda::convolution {
namespace {

using Pass = Convolution::Pass;

constexpr int kWarp = 32;
constexpr int kMostWarps = 8;
constexpr int kMostSlabChunks = 8;
constexpr int kMostTaps = 32;
constexpr int kMostStride = 4;
// By a variant's number: a warp's rows.
constexpr std::array kRows{14, 8, 4, 1};

// As Axis in grouped_tile.cuh.
struct Axis {
  int64_t phases, step, taps, dilation;

  int64_t extent(int64_t targets) const { return (targets - 1) * step + (taps - 1) * dilation + 1; }
};

// A problem of three spatial axes, by the roles of GroupedParameters.
struct Roles {
  explicit Roles(const Convolution& original) : problem(original.with_spatial_rank(3)) {
    // A 1-D problem has one row per image, so a tile takes its rows from the batch.
    if (original.spatial_rank() == 1 && std::max(problem.x.span(), problem.y.span()) <= INT_MAX) {
      for (Tensor* tensor : {&problem.x, &problem.y}) {
        Dims dims = tensor->dims(), strides = tensor->strides();
        std::swap(dims[0], dims[3]);
        std::swap(strides[0], strides[3]);
        *tensor = Tensor(tensor->type(), dims, strides, tensor->alignment());
      }
    }
    const bool is_data_gradient = problem.pass == Pass::kDataGradient;
    source = is_data_gradient ? problem.y : problem.x;
    target = is_data_gradient ? problem.x : problem.y;
    source_width = source.dim(1) / problem.groups();
    target_width = target.dim(1) / problem.groups();
    const auto axis = [&](int i) -> Axis {
      const int64_t phases = is_data_gradient ? problem.stride[i] : 1;
      return {phases, problem.stride[i] / phases, ceil_div(problem.w.dim(2 + i), phases),
              problem.dilation[i]};
    };
    down = axis(1);
    across = axis(2);
    // Two images share a tile where that loads fewer columns. Their offsets must then fit 32 bits.
    const auto loaded = [&](int columns) {
      return ceil_div(target.dim(4), across.phases * columns) * across.extent(columns);
    };
    if (target.dim(0) > 1 && std::max(source.stride(0), target.stride(0)) <= INT_MAX &&
        loaded(kGroupedColumns / 2) < loaded(kGroupedColumns)) {
      images = 2;
    }
  }

  void choose_exit(const Convolution& original) {
    const Epilogue epilogue(original);
    const bool rounds = epilogue.is_channelwise() && original.side_outputs.empty() &&
                        original.result().type() == original.type();
    exit = rounds ? kAsResults : epilogue.runs_along_pixels() ? kFromRegisters : kAsSums;
    // A chunk's terms and totals, and a batch of the pixels' terms.
    const double varying = epilogue.registers_of_inputs(true);
    finishing_registers = static_cast<int>(kChunkChannels * (epilogue.registers_of_inputs(false) +
                                                             (varying <= 0.5 ? 7 : 2) * varying));
    totals = static_cast<int>(std::ranges::count_if(original.side_outputs, [&](const Tensor& each) {
      return is_total(each, original.result());
    }));
  }

  int image_columns() const { return kGroupedColumns / images; }
  int64_t group_source_chunks() const { return ceil_div(source_width, kChunkChannels); }
  int64_t group_target_chunks() const { return ceil_div(target_width, kChunkChannels); }
  int64_t pairs() const { return ceil_div(across.taps * group_source_chunks(), 2); }
  int64_t plane_taps() const { return problem.w.dim(2); }

  Convolution problem;
  Tensor source, target;
  int64_t source_width, target_width;
  Axis down{}, across{};
  int images = 1;  // In a tile.
  // These are for the forward pass and the data gradient.
  GroupedExit exit = kFromRegisters;
  int finishing_registers = 0, totals = 0;
};

bool has_chunks(const Tensor& tensor) {
  const auto is_aligned = [&](int axis) { return tensor.stride(axis) % kChunkChannels == 0; };
  const int64_t plane = tensor.dim(3) * tensor.stride(3) + tensor.dim(4) * tensor.stride(4);
  return tensor.stride(1) == 1 && tensor.dim(1) % kChunkChannels == 0 && is_aligned(0) &&
         is_aligned(2) && is_aligned(3) && is_aligned(4) && plane <= INT_MAX &&
         tensor.alignment() >= kFullAlignment;
}

std::optional<std::string> why_unsupported(const Roles& roles, const DeviceDescription& device) {
  constexpr int kMostWidth = 32;  // Beyond it, the engines for dense layers fill their tiles.
  const Convolution& problem = roles.problem;
  const int64_t sources = roles.source_width, targets = roles.target_width;
  if (!is_half(problem.type())) {
    return format("the type is {}", name_of(problem.type()));
  }
  if (!device.has_mma(problem.type())) {
    return format("sm_{} has no tensor cores for this type", device.architecture);
  }
  const bool shares_chunks = sources == targets && kChunkChannels % sources == 0;
  const bool has_whole_chunks = sources % kChunkChannels == 0 && targets % kChunkChannels == 0;
  const auto [narrower, wider] = std::minmax(sources, targets);
  const bool is_wide = (problem.groups() == 1 ? wider : narrower) > kMostWidth ||
                       sources > kMostSlabChunks * kChunkChannels;
  if (!shares_chunks && (!has_whole_chunks || is_wide)) {
    return format("a group has {} and {} channels", sources, targets);
  }
  if (problem.groups() == 1 && problem.w.spatial_dims().product() == 1) {
    return "it is a plain GEMM";
  }
  const bool reads_target = problem.pass == Pass::kFilterGradient;
  if (!has_chunks(roles.source) || (reads_target && !has_chunks(roles.target))) {
    return "an operand's channels do not lie in aligned runs of 8";
  }
  for (const Axis& axis : {roles.down, roles.across}) {
    if (axis.taps > kMostTaps || axis.phases * axis.step > kMostStride ||
        axis.dilation > kGroupedColumns || (axis.phases > 1 && axis.dilation > 1)) {
      return "the window is too large, or both strided and dilated";
    }
  }
  constexpr int64_t kLargest = 1 << 30;
  const auto is_large = [](int64_t value) { return value >= kLargest; };
  if (is_large(roles.target.elements() / roles.target.dim(1)) || is_large(problem.w.span()) ||
      is_large(roles.source.spatial_dims().product()) ||
      std::ranges::any_of(problem.pad, is_large) || is_large(problem.stride[0]) ||
      is_large(problem.dilation[0] * roles.plane_taps())) {
    return "coordinates would not fit 32 bits";
  }
  return {};
}

Roles roles_of(const Convolution& problem) {
  Roles roles(problem);
  if (problem.pass != Pass::kFilterGradient) roles.choose_exit(problem);
  return roles;
}

struct Schedule {
  int rows = 0, chunks = 0, teams = 1, pairs = 0, resident_blocks = 0;
  int64_t source_chunks = 0, tiles_across = 0, tiles_down = 0, tiles = 0;
  LaunchShape shape;
  double cost = 0;
};

int64_t patch_bytes(int64_t rows, int64_t columns, int64_t chunks) {
  return rows * columns * static_cast<int64_t>(std::bit_ceil<uint64_t>(chunks)) * kFullAlignment;
}

// A slab is whole groups, or an even part of one.
int slab_chunks(const Roles& roles, int wanted) {
  const int64_t group = roles.group_target_chunks();
  if (group <= wanted) {
    const int64_t groups = ceil_div(roles.target.dim(1), group * kChunkChannels);
    return static_cast<int>(
        group * std::min({wanted / group, kMostSlabChunks / roles.group_source_chunks(), groups}));
  }
  int chunks = wanted + wanted / 2;
  while (group % chunks != 0) --chunks;
  return chunks;
}

std::optional<Schedule> schedule_with(const Roles& roles, int rows, int wanted_chunks,
                                      const DeviceDescription& device) {
  // The accumulator fragments that a warp of the filter gradient aims to hold.
  constexpr int64_t kFragments = 18;
  const bool is_filter_gradient = roles.problem.pass == Pass::kFilterGradient;
  const Axis &down = roles.down, &across = roles.across;
  Schedule plan{.rows = rows, .chunks = slab_chunks(roles, wanted_chunks)};
  plan.source_chunks =
      ceil_div(plan.chunks, roles.group_target_chunks()) * roles.group_source_chunks();
  const auto source_bytes = [&](int64_t tile_rows) {
    return patch_bytes(down.extent(tile_rows), roles.images * across.extent(roles.image_columns()),
                       plan.source_chunks);
  };
  const auto target_bytes = [&](int64_t tile_rows) {
    return patch_bytes(tile_rows, kGroupedColumns, plan.chunks);
  };

  const int64_t target_rows = ceil_div(roles.target.dim(3), down.phases);
  int64_t tile_rows = rows, parts = 1, bytes = 0, registers = 0;
  if (is_filter_gradient) {
    const int64_t most_pairs = std::max<int64_t>(kFragments / down.taps, 1);
    const int64_t shares = ceil_div(roles.pairs(), most_pairs);
    plan.pairs = static_cast<int>(ceil_div(roles.pairs(), shares));
    parts = ceil_div(shares, kMostWarps / plan.chunks);
    plan.teams = static_cast<int>(ceil_div(shares, parts));
    parts = ceil_div(roles.pairs(), int64_t{plan.teams} * plan.pairs) * roles.plane_taps();
    bytes = source_bytes(rows) + target_bytes(rows);
    registers = 4 * down.taps * plan.pairs + int64_t{2} * rows + 56;
  } else {
    const int64_t words = std::min<int64_t>(ceil_div(roles.source_width, 2), kChunkChannels / 2);
    const int64_t weight_bytes = roles.plane_taps() * down.phases * across.phases * roles.pairs() *
                                 down.taps * plan.chunks * kChunkChannels * words * 8;
    const auto bytes_for = [&](int64_t height) {
      const int copies = roles.exit == kAsSums ? 2 : 1;
      return std::max(source_bytes(height), copies * target_bytes(height)) + weight_bytes;
    };
    // Where few blocks fit an SM, more teams share the weights and the margins.
    constexpr int kEnoughWarps = 12;
    while (2 * plan.teams * plan.chunks <= kMostWarps && tile_rows < target_rows &&
           bytes_for(2 * tile_rows) <= device.shared_bytes_per_block &&
           device.shared_bytes_per_multiprocessor / bytes_for(tile_rows) * plan.teams *
                   plan.chunks <
               kEnoughWarps) {
      plan.teams *= 2;
      tile_rows *= 2;
    }
    // At the end, the threads' totals meet in shared memory.
    const int64_t table_bytes = int64_t{kWarp} * plan.chunks * plan.teams * kChunkChannels * 4;
    bytes = std::max(bytes_for(tile_rows), roles.totals > 0 ? table_bytes : 0);
    const int64_t multiplying = int64_t{4} * rows + 2 * down.taps;
    registers = roles.exit == kAsSums
                    ? std::max<int64_t>(multiplying, roles.finishing_registers + 16) +
                          int64_t{12} * std::max(roles.totals, 1) + 64
                    : multiplying + (roles.problem.has_epilogue() ? 96 : 64);
  }
  const int threads = kWarp * plan.chunks * plan.teams;
  if (bytes > device.shared_bytes_per_block) return {};
  if (!roles.problem.prologue.empty()) {
    if (threads % plan.source_chunks != 0) return {};
    // ptxas needs more for the cards before Hopper.
    registers += kChunkChannels *
                 (std::ssize(roles.problem.prologue_inputs) + (device.architecture < 90 ? 2 : 0));
  }

  constexpr int kRegisters = 1 << 16, kReservedBytes = 1 << 10, kMostThreads = 1024,
                kMostBlocks = 8;
  plan.resident_blocks = static_cast<int>(std::clamp<int64_t>(
      std::min({device.shared_bytes_per_multiprocessor / (bytes + kReservedBytes),
                kRegisters / (round_up(registers, 8) * threads), int64_t{kMostThreads / threads}}),
      1, kMostBlocks));
  plan.tiles_across = ceil_div(roles.target.dim(4), across.phases * roles.image_columns());
  plan.tiles_down = ceil_div(target_rows, tile_rows);
  plan.tiles = ceil_div(roles.target.dim(0), roles.images) * roles.target.dim(2) * plan.tiles_down *
               plan.tiles_across * down.phases * across.phases;
  constexpr int kMostParts = 65535;
  if (plan.tiles > INT_MAX || parts > kMostParts) return {};

  const int64_t slabs = ceil_div(roles.target.dim(1), int64_t{plan.chunks} * kChunkChannels);
  int64_t walkers = int64_t{plan.resident_blocks} * device.multiprocessors / (slabs * parts);
  if (is_filter_gradient) {
    walkers =
        std::min(walkers, SplitKReduction::most_splits(roles.problem.type(), roles.problem.w));
  }
  const int64_t rounds = ceil_div(plan.tiles, std::max<int64_t>(walkers, 1));
  plan.shape = {.grid = {slabs, ceil_div(plan.tiles, rounds), parts},
                .threads = threads,
                .shared_bytes = static_cast<int>(bytes)};
  // The busiest SM's rows of the source, with a tile's fixed costs as four more.
  const int64_t blocks = ceil_div(slabs * plan.shape.grid[1] * parts, device.multiprocessors);
  const int64_t tile_cost = down.extent(rows) + rows * down.taps / 2 + 4;
  // A strided window loads more per MMA, which takes more blocks to hide.
  const double hidden =
      (across.step > 1 && !is_filter_gradient ? 0.1 : 0.4) + 0.2 * plan.resident_blocks;
  plan.cost = static_cast<double>(rounds * blocks * plan.chunks * plan.teams * tile_cost) /
              std::min(1.0, hidden);
  return plan;
}

// Four chunks are two sectors of each pixel. Large filters have room for fewer.
std::optional<Schedule> schedule(const Roles& roles, int variant, const DeviceDescription& device) {
  const auto wide = schedule_with(roles, kRows[variant], 4, device);
  if (wide && (wide->resident_blocks > 1 || wide->shape.threads == kMostWarps * kWarp)) return wide;
  const auto narrow = schedule_with(roles, kRows[variant], 2, device);
  return narrow ? narrow : wide;
}

Offer offer(const Convolution& problem, const DeviceDescription& device) {
  if (const auto reason = why_unsupported(Roles(problem), device))
    return Offer::decline("{}", *reason);
  if (!has_only_channel_totals(problem))
    return Offer::decline("a total is not over the pixels of a channel");
  if (!prologue_of(problem).fits_kernel())
    return Offer::decline("an input of the prologue is no vector over the channels");
  const Roles roles = roles_of(problem);
  std::vector<std::pair<double, Variant>> ranked;
  for (int number = 0; number < std::ssize(kRows); ++number) {
    const auto plan = schedule(roles, number, device);
    if (!plan) continue;
    const size_t workspace =
        problem.pass == Pass::kFilterGradient
            ? SplitKReduction::workspace_bytes(problem.type(), problem.w, plan->shape.grid[1])
            : 0;
    ranked.push_back({plan->cost, {number, workspace, true}});
  }
  if (ranked.empty()) return Offer::decline("the window does not fit a multiprocessor");
  std::ranges::stable_sort(ranked, {}, &std::pair<double, Variant>::first);
  Offer result;
  for (const auto& [cost, variant] : ranked) result.variants.push_back(variant);
  return result;
}

// Without the operands.
GroupedParameters parameters_of(const Roles& roles, const Schedule& plan) {
  return {{},
          static_cast<int>(roles.plane_taps()),
          static_cast<int>(roles.problem.stride[0]),
          static_cast<int>(roles.problem.dilation[0]),
          static_cast<int>(plan.tiles),
          Divisor::of(plan.tiles_across),
          Divisor::of(plan.tiles_down),
          Divisor::of(roles.target.dim(2))};
}

KernelSpec kernel_of(const Roles& roles, const Schedule& plan, const Epilogue& epilogue) {
  const Convolution& problem = roles.problem;
  const bool is_filter_gradient = problem.pass == Pass::kFilterGradient;
  return epilogue
      .kernel("ops/convolution/grouped",
              is_filter_gradient ? "grouped_filter_gradient" : "grouped_convolution")
      .with("SOURCE_WIDTH", roles.source_width)
      .with("TARGET_WIDTH", roles.target_width)
      .with("ROW_TAPS", problem.w.dim(3))
      .with("COLUMN_TAPS", problem.w.dim(4))
      .with("ROW_STRIDE", problem.stride[1])
      .with("COLUMN_STRIDE", problem.stride[2])
      .with("ROW_DILATION", problem.dilation[1])
      .with("COLUMN_DILATION", problem.dilation[2])
      .with("DATA_GRADIENT", problem.pass == Pass::kDataGradient)
      .with("CHUNKS", plan.chunks)
      .with("SOURCE_CHUNKS", plan.source_chunks)
      .with("TEAMS", plan.teams)
      .with("ROWS", plan.rows)
      .with("IMAGES", roles.images)
      .with("PAIRS", plan.pairs)
      .with("EXIT", int{roles.exit})
      .with("RESIDENT_BLOCKS", plan.resident_blocks);
}

int64_t parts(const Convolution& problem, int variant, const Tensor& /*total*/,
              const DeviceDescription& device) {
  return schedule(roles_of(problem), variant, device).value().shape.grid[1];
}

Launcher prepare(const Convolution& problem, int variant, Gpu& gpu) {
  const Roles roles = roles_of(problem);
  const Schedule plan = schedule(roles, variant, gpu.description()).value();
  const Epilogue epilogue(problem);
  const Prologue prologue = prologue_of(problem);
  const Kernel kernel = gpu.load(prologue.configure(kernel_of(roles, plan, epilogue)));
  const auto bind = [binder = OperandBinder(roles.problem),
                     fixed = parameters_of(roles, plan)](const Arguments& arguments) {
    GroupedParameters parameters = fixed;
    static_cast<ConvolutionOperands&>(parameters) = binder.bind(arguments);
    return parameters;
  };
  if (problem.pass != Pass::kFilterGradient) {
    return [=](const Arguments& arguments) {
      kernel.launch(plan.shape, arguments.stream, bind(arguments), prologue.bind(arguments),
                    epilogue.bind(arguments));
    };
  }
  return [=, reduction =
                 SplitKReduction(epilogue, plan.shape.grid[1], gpu)](const Arguments& arguments) {
    kernel.launch(plan.shape, arguments.stream, bind(arguments), prologue.bind(arguments),
                  arguments.workspace);
    reduction.launch(arguments);
  };
}

}  // namespace

const Engine& grouped_convolution() {
  static const GpuEngine<Convolution> kEngine({7, "grouped_convolution", Tier::kMma}, offer,
                                              prepare, parts);
  return kEngine;
}

}  // namespace glassdnn::cuda::convolution
