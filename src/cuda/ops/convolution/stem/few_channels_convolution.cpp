// The engine for a network's first layer. docs/kernels/convolution.md gives its design.
#include <algorithm>
#include <bit>
#include <limits>
#include <optional>

#include "base/math.h"
#include "cuda/engines.h"
#include "cuda/gemm/common/split_k_reduction.h"
#include "cuda/gemm/epilogue/epilogue.h"
#include "cuda/ops/convolution/sm90/hopper_common.h"
#include "cuda/ops/convolution/stem/few_channels_parameters.h"

namespace glassdnn::cuda::convolution {
namespace {

using Layout = FewChannelsLayout;
using Pass = Convolution::Pass;

constexpr int kMostChannels = 7;
constexpr int kMostWindowElements = 640;
constexpr int kMostStride = 16;
constexpr int kMostGridRows = 65535;
constexpr int kThreadRegisters = 255;
// Of each of an SM's four schedulers, per lane.
constexpr int kSchedulerRegisters = 512;
// The driver's own, in each block.
constexpr int kReservedSharedBytes = 1024;
constexpr int kMostWeightRegisters = 168;
constexpr int kMostTilePixels = 256;
// Up to this size of window, the MMAs and a block's start cost little beside the memory traffic.
constexpr int kSmallWindowElements = 64;

// What a variant aims for. Its number is its place in kForwardAims or kFilterGradientAims.
struct Aim {
  int warps;
  int stages;
  int resident_blocks;
  // Blocks end after a few tiles, and the hardware's scheduling evens out the SMs.
  bool short_lived = false;
};

// Variant 0 suits large windows: while one block unpacks a patch, the other multiplies. Variant 1
// suits small ones, and leaves half as many partial gradients.
constexpr std::array kForwardAims{
    Aim{.warps = 4, .stages = 3, .resident_blocks = 2},
    Aim{.warps = 4, .stages = 3, .resident_blocks = 4, .short_lived = true}};
constexpr std::array kFilterGradientAims{Aim{.warps = 4, .stages = 2, .resident_blocks = 2},
                                         Aim{.warps = 8, .stages = 3, .resident_blocks = 1}};

// How one variant runs one problem.
struct Schedule {
  Layout layout;
  int resident_blocks;
  LaunchShape shape;
};

int power_of_two_from(int64_t least) { return static_cast<int>(std::bit_ceil<uint64_t>(least)); }

// Hopper's TMA is slow on rows that are not whole 128-byte lines, whether in the source or in a
// data gradient's filter. These kernels win on such 1x1 layers if the source is narrow, or else if
// the result is and the pixels are many.
bool is_narrow_pointwise(const Convolution& problem) {
  constexpr int64_t kNarrow = 24, kShortRow = 32, kLongestRow = 160, kManyPixels = 1 << 16;
  const Tensor& source = hopper::source_of(problem);
  const int64_t channels = source.dim(1);
  if (!problem.is_pointwise() || std::min(problem.w.dim(0), problem.w.dim(1)) > kNarrow)
    return false;
  return channels <= kShortRow ||
         (problem.pass != Pass::kFilterGradient && channels <= kLongestRow &&
          problem.w.dim(1) % kLineElements != 0 && source.elements() / channels >= kManyPixels);
}

// The problem as the rest of this file sees it, with two spatial axes. The data gradient of a 1x1
// layer is the forward pass from dy to dx, whose kernel transposes the filter.
Convolution as_planned(const Convolution& original) {
  Convolution problem = original.with_spatial_rank(2);
  if (problem.pass == Pass::kDataGradient && problem.is_pointwise() && problem.groups() == 1 &&
      problem.w.is_channels_last()) {
    problem.pass = Pass::kForward;
    std::swap(problem.x, problem.y);
    problem.w = Tensor::channels_last(problem.w.type(), hopper::transposed(problem.w).dims());
  }
  return problem;
}

std::optional<std::string> why_unsupported(const Convolution& problem,
                                           const DeviceDescription& device) {
  const auto dense = [](const Tensor* tensor) {
    return tensor->is_channels_last() && tensor->alignment() >= kFullAlignment;
  };
  const int64_t channels = problem.x.dim(1);
  const int64_t filters = problem.y.dim(1);
  if (problem.pass == Pass::kDataGradient) return "it has a data gradient only for 1x1 filters";
  if (!is_half(problem.type())) return format("{} is not 16-bit", name_of(problem.type()));
  if (!device.has_mma(problem.type())) {
    return format("sm_{} has no mma.sync for {}", device.architecture, name_of(problem.type()));
  }
  if (problem.groups() != 1) return format("there are {} groups", problem.groups());
  if (filters % 8 != 0) return format("{} filters are not a multiple of 8", filters);
  if (!problem.dilation.all_equal(1)) return "the filter is dilated";
  if (!std::ranges::all_of(problem.gemm_inputs(), dense)) {
    return "an operand is not dense, channels-last and aligned to 16 bytes";
  }
  if (problem.pass == Pass::kForward && problem.y.stride(1) != 1) {
    return "y's channels are not adjacent";
  }
  if (channels * problem.taps() > kMostWindowElements ||
      std::ranges::max(problem.stride) > kMostStride) {
    return "the filter or the stride is too large";
  }
  // The margin covers tiles that reach beyond the output.
  const int64_t padded_extent = std::ranges::max(problem.y.spatial_dims()) * kMostStride;
  const int64_t largest =
      std::max({problem.x.elements(), problem.y.elements() / filters, padded_extent * channels,
                problem.y.elements() / problem.y.dim(0), problem.w.elements(),
                std::ranges::max(problem.pad) * channels});
  if (largest > std::numeric_limits<int>::max() / 2 || filters / 16 >= kMostGridRows) {
    return "it is too large for 32-bit indices";
  }
  return std::nullopt;
}

// Shares out a team's work. Returns the registers that a thread needs, by estimate.
int divide_forward(Layout& layout, const Convolution& problem, const Epilogue& epilogue) {
  const int64_t filters = problem.y.dim(1);
  const int vectors = layout.filter_height * layout.run_vectors();
  const bool is_plain =
      !problem.has_epilogue() && problem.y.type() == problem.type() && problem.y.is_channels_last();
  // For each of a lane's filters: its terms, those of the pixels that are under way, and results.
  const double per_filter = epilogue.registers_of_inputs(false) +
                            2 * (Layout::kStepsAhead + 1) * epilogue.registers_of_inputs(true) + 2 +
                            static_cast<double>(problem.side_outputs.size());
  const auto registers = [&](int fragments) {
    const int for_epilogue = is_plain ? 0 : 12 + static_cast<int>(2 * fragments * per_filter);
    return (2 * vectors + 8) * fragments + for_epilogue + 52;
  };
  // With a small window, an epilogue waits for memory, which takes many warps to hide.
  const int most_registers = !is_plain && layout.window_elements() <= kSmallWindowElements
                                 ? kThreadRegisters / 2 + 1
                                 : kThreadRegisters;
  // A warp has 16 filters per fragment. It has fewer fragments rather than an idle half.
  int fragments = 4;
  while (fragments > 1 &&
         (2 * vectors * fragments > kMostWeightRegisters ||
          registers(fragments) > (fragments > 2 ? most_registers : kThreadRegisters) ||
          round_up(filters, 16 * fragments) * 3 >= round_up(filters, 8 * fragments) * 4)) {
    fragments /= 2;
  }
  const int64_t warps = ceil_div(filters, 16 * fragments);
  layout.team_warps = static_cast<int>(ceil_div(warps, ceil_div(warps, 5)));
  layout.block_filters = 16 * fragments * layout.team_warps;
  return registers(fragments);
}

int divide_filter_gradient(Layout& layout, const Convolution& problem) {
  const int64_t slices = ceil_div(problem.y.dim(1), Layout::kSliceFilters);
  const int octets = Layout::pieces(layout.window_words(), 8);
  // An octet takes 8 accumulators for each slice, its fragment and its address.
  const auto octet_registers = [](int slices_at_once) { return 8 * slices_at_once + 5; };
  constexpr int kOtherRegisters = 64;
  const auto warps_for = [&](int slices_at_once) {
    return ceil_div(octets, (kThreadRegisters - kOtherRegisters) / octet_registers(slices_at_once));
  };
  int most_slices = 6;
  while (most_slices > 1 && warps_for(most_slices) > 8) --most_slices;
  const auto block_slices = static_cast<int>(ceil_div(slices, ceil_div(slices, most_slices)));
  layout.block_filters = block_slices * Layout::kSliceFilters;
  layout.team_warps = power_of_two_from(warps_for(block_slices));
  return octet_registers(block_slices) * layout.warp_octets() + kOtherRegisters;
}

int64_t tile_count(const Layout& layout, const Tensor& y) {
  return y.dim(0) * ceil_div(y.dim(2), layout.tile_height) * ceil_div(y.dim(3), layout.tile_width);
}

// Among tiles of so many pixels, picks the one with the least work for the whole output.
void shape_tile(Layout& layout, const Tensor& y, int pixels) {
  const auto work = [&](const Layout& tiled) {
    // Roughly the warp instructions for the patch and for the pixels.
    const int64_t rows = round_up(tiled.patch_rows(), tiled.warps());
    return tile_count(tiled, y) * (rows * (1 + ceil_div(tiled.row_words(), 32)) * 6 + 8 * pixels);
  };
  Layout best{};
  for (int width = Layout::kStripPixels; width <= pixels; width *= 2) {
    layout.tile_width = width;
    layout.tile_height = pixels / width;
    if (best.tile_width == 0 || work(layout) < work(best)) best = layout;
  }
  layout = best;
}

// Nothing if the variant does not fit the device.
std::optional<Schedule> schedule(const Convolution& original, int variant,
                                 const DeviceDescription& device) {
  const Convolution problem = as_planned(original);
  const bool forward = problem.pass == Pass::kForward;
  const Aim& aim = (forward ? kForwardAims : kFilterGradientAims).at(variant);
  Layout layout{.channels = static_cast<int>(problem.x.dim(1)),
                .filter_height = static_cast<int>(problem.w.dim(2)),
                .filter_width = static_cast<int>(problem.w.dim(3)),
                .row_stride = static_cast<int>(problem.stride[0]),
                .column_stride = static_cast<int>(problem.stride[1]),
                .stages = aim.stages};
  const auto registers =
      static_cast<int>(round_up(forward ? divide_forward(layout, problem, Epilogue(original))
                                        : divide_filter_gradient(layout, problem),
                                8));
  layout.teams = power_of_two_from(ceil_div(aim.warps, layout.team_warps));
  const int by_registers = kSchedulerRegisters / registers * 4 / layout.warps();
  if (registers > kThreadRegisters + 1 || by_registers == 0) return std::nullopt;
  const int64_t grid_rows = ceil_div(problem.y.dim(1), layout.block_filters);

  // Turing's copies pass through registers, of which a third block would leave too few.
  const int most_blocks = device.has_async_copies() ? by_registers : 2;
  const int wanted_blocks = std::min({by_registers, aim.resident_blocks, most_blocks});

  // Tiles shrink until enough blocks fit, and until there is one for each SM.
  const int fewest_pixels = Layout::kStripPixels * layout.teams;
  for (int pixels = kMostTilePixels; pixels >= fewest_pixels; pixels /= 2) {
    shape_tile(layout, problem.y, pixels);
    const int64_t tiles = tile_count(layout, problem.y);
    const int bytes = forward ? layout.forward_bytes() : layout.filter_gradient_bytes();
    if (bytes > device.shared_bytes_per_block) continue;
    const int resident = std::clamp(
        device.shared_bytes_per_multiprocessor / (bytes + kReservedSharedBytes), 1, wanted_blocks);
    const bool sparse =
        tiles * grid_rows < device.multiprocessors || resident < std::min(wanted_blocks, 2);
    if (sparse && pixels > fewest_pixels) continue;

    const int64_t wave = std::max<int64_t>(resident * device.multiprocessors / grid_rows, 1);
    const int64_t waves = aim.short_lived ? std::max<int64_t>(tiles / (aim.stages * wave), 1) : 1;
    // With room for one more block, some SMs would get more than their share.
    const int crowding_bytes = device.shared_bytes_per_multiprocessor / (resident + 1);
    const LaunchShape shape{.grid = {std::min(tiles, waves * wave), grid_rows, 1},
                            .threads = 32 * layout.warps(),
                            .shared_bytes = std::max(bytes, crowding_bytes)};
    return Schedule{layout, resident, shape};
  }
  return std::nullopt;
}

Offer offer(const Convolution& original, const DeviceDescription& device) {
  if (original.spatial_rank() > 2) return Offer::decline("it has no 3-D kernel");
  const Convolution problem = as_planned(original);
  if (problem.x.dim(1) > kMostChannels && !is_narrow_pointwise(original)) {
    return Offer::decline("{} input channels are not few", problem.x.dim(1));
  }
  if (const auto reason = why_unsupported(problem, device)) return Offer::decline("{}", *reason);
  if (!original.prologue.empty() || !has_only_channel_totals(original))
    return Offer::decline("it has no prologue, and totals only by channel");
  Offer result;
  // Transposing the filter makes a block's start slower.
  const int small_window = kSmallWindowElements / (original.pass == Pass::kDataGradient ? 2 : 1);
  const int best = problem.x.dim(1) * problem.taps() <= small_window ? 1 : 0;
  for (const int number : {best, 1 - best}) {
    if (const auto planned = schedule(original, number, device)) {
      const size_t workspace =
          problem.pass == Pass::kForward
              ? 0
              : SplitKReduction::workspace_bytes(problem.type(), problem.w, planned->shape.grid[0]);
      result.variants.push_back({number, workspace, true});
    }
  }
  if (result.variants.empty()) return Offer::decline("the filter does not fit a multiprocessor");
  return result;
}

KernelSpec kernel_of(const Convolution& problem, const Epilogue& epilogue,
                     const Schedule& planned) {
  const Layout& layout = planned.layout;
  const bool forward = problem.pass == Pass::kForward;
  return epilogue
      .kernel("ops/convolution/stem",
              forward ? "few_channels_forward" : "few_channels_filter_gradient")
      .with("CHANNELS", layout.channels)
      .with("FILTER_HEIGHT", layout.filter_height)
      .with("FILTER_WIDTH", layout.filter_width)
      .with("ROW_STRIDE", layout.row_stride)
      .with("COLUMN_STRIDE", layout.column_stride)
      .with("FLIPS", problem.flips)
      .with("TILE_HEIGHT", layout.tile_height)
      .with("TILE_WIDTH", layout.tile_width)
      .with("STAGES", layout.stages)
      .with("BLOCK_FILTERS", layout.block_filters)
      .with("TEAMS", layout.teams)
      .with("TEAM_WARPS", layout.team_warps)
      .with("RESIDENT_BLOCKS", planned.resident_blocks);
}

// All but x's address.
FewChannelsParameters parameters_of(const Convolution& problem, const Layout& layout) {
  const Tensor& y = problem.y;
  return {.x_elements = static_cast<unsigned>(problem.x.elements()),
          .height = static_cast<int>(problem.x.dim(2)),
          .width = static_cast<int>(problem.x.dim(3)),
          .pad_top = static_cast<int>(problem.pad[0]),
          .pad_left = static_cast<int>(problem.pad[1]),
          .output_height = static_cast<int>(y.dim(2)),
          .output_width = static_cast<int>(y.dim(3)),
          .filters = static_cast<int>(y.dim(1)),
          .tiles = static_cast<int>(tile_count(layout, y)),
          .tiles_across = Divisor::of(ceil_div(y.dim(3), layout.tile_width)),
          .tiles_down = Divisor::of(ceil_div(y.dim(2), layout.tile_height))};
}

int64_t parts(const Convolution& problem, int variant, const Tensor& /*total*/,
              const DeviceDescription& device) {
  return schedule(problem, variant, device).value().shape.grid[0];
}

Launcher prepare(const Convolution& original, int variant, Gpu& gpu) {
  const Convolution problem = as_planned(original);
  const Schedule planned = schedule(original, variant, gpu.description()).value();
  const Epilogue epilogue(original);
  const Kernel kernel =
      gpu.load(kernel_of(problem, epilogue, planned)
                   .with("TRANSPOSES_FILTER", original.pass == Pass::kDataGradient));
  const auto bind = [fixed = parameters_of(problem, planned.layout),
                     source = original.first_factor()](const Arguments& arguments) {
    FewChannelsParameters parameters = fixed;
    parameters.x = arguments.operands[source];
    return parameters;
  };

  if (problem.pass == Pass::kForward) {
    return [=](const Arguments& arguments) {
      kernel.launch(planned.shape, arguments.stream, bind(arguments),
                    arguments.operands[Convolution::kW], epilogue.bind(arguments));
    };
  }
  return [=, reduction = SplitKReduction(epilogue, planned.shape.grid[0], gpu)](
             const Arguments& arguments) {
    kernel.launch(planned.shape, arguments.stream, bind(arguments),
                  arguments.operands[Convolution::kY], arguments.workspace);
    reduction.launch(arguments);
  };
}

}  // namespace

const Engine& few_channels_convolution() {
  static const GpuEngine<Convolution> kEngine({3, "few_channels_convolution", Tier::kMma}, offer,
                                              prepare, parts);
  return kEngine;
}

}  // namespace glassdnn::cuda::convolution
