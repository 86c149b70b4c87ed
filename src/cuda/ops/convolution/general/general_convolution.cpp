// The convolution engine that accepts everything.
#include <algorithm>
#include <climits>

#include "base/math.h"
#include "cuda/engines.h"
#include "cuda/gemm/common/split_k_reduction.h"
#include "cuda/gemm/simt/general_tile.h"
#include "cuda/ops/convolution/common/operand_binder.h"
#include "cuda/ops/convolution/common/window_roles.h"
#include "cuda/ops/convolution/general/general_parameters.h"

namespace glassdnn::cuda::convolution {
namespace {

using Pass = Convolution::Pass;

// As in the kernels.
constexpr int kThreads = GeneralTile::kThreads;
constexpr int kTileK = GeneralTile::kTileK;
constexpr int kSegment = 256;

// A variant's number is its tile's index, or kDirect, plus kSplit if it splits a filter gradient,
// or plus kModestSplit if it does so within kModestWorkspace.
constexpr int kDirect = 7;
constexpr int kSplit = 8, kModestSplit = 16;

int direct_elements(const Convolution& problem) { return channels_are_inner(problem.x) ? 32 : 8; }

GeneralTiling divide(const Convolution& problem, int number, const DeviceDescription& device) {
  const WindowRoles roles(problem);
  const bool to_filter = problem.pass == Pass::kFilterGradient;
  const int64_t pairs = roles.channels * problem.taps();
  GeneralTiling tiling{number};
  int64_t length = to_filter ? roles.positions : ceil_div(pairs, roles.phases);  // Of K.
  double cost = 0;  // A thread's instructions for each unit of that length.
  int64_t granule = kTileK;
  if (number % kSplit != kDirect) {
    const GeneralTile& tile = kGeneralTiles[number % kSplit];
    tiling.blocks = ceil_div(to_filter ? pairs : roles.positions, tile.rows) *
                    ceil_div(roles.columns, tile.columns) * problem.groups() * roles.phases;
    length = round_up(length, kTileK);
    cost = tile.step_cost();
  } else {
    // Two loads for each multiply-add, which scatter further as a group grows.
    const int64_t scatter = std::min<int64_t>(roles.channels, 16);
    cost = 12 + static_cast<double>(scatter * std::min<int64_t>(roles.columns, 4));
    tiling.blocks = ceil_div(roles.pixels.elements(), kThreads);
    if (to_filter) {
      const int64_t width = problem.y.dim(problem.y.rank() - 1);
      const int elements = direct_elements(problem);
      tiling.blocks = ceil_div(problem.w.elements(), elements);
      length = roles.positions / width * ceil_div(width, kSegment);
      cost *= static_cast<double>(std::min<int64_t>(width, kSegment) * elements) / kThreads;
      granule = 8;
    }
  }

  if (number >= kSplit) {
    const int64_t room =
        number >= kModestSplit
            ? static_cast<int64_t>(kModestWorkspace /
                                   SplitKReduction::workspace_bytes(problem.type(), problem.w, 1))
            : SplitKReduction::most_splits(problem.type(), problem.w);
    const int64_t waves = number % kSplit == kDirect ? 16 : 4;
    const int64_t wanted = waves * device.multiprocessors / tiling.blocks;
    tiling.splits = std::max<int64_t>(1, std::min({wanted, room, length / (4 * granule)}));
  }
  tiling.split_length = round_up(ceil_div(length, tiling.splits), granule);
  tiling.splits = ceil_div(length, tiling.split_length);
  tiling.blocks *= tiling.splits;

  tiling.predict(cost * static_cast<double>(std::min(length, tiling.split_length)),
                 partial_bytes(problem, tiling.splits), device);
  return tiling;
}

Offer offer(const Convolution& problem, const DeviceDescription& device) {
  std::vector<GeneralTiling> tilings, modest_tilings;
  for (const int number : {0, 1, 2, 3, kDirect}) {
    // In fp64, the larger tiles would not fit in registers and shared memory.
    if (problem.type() == DataType::kFloat64 && number != 0 && number != kDirect) continue;
    tilings.push_back(divide(problem, number, device));
    if (problem.pass != Pass::kFilterGradient) continue;
    const GeneralTiling split = divide(problem, number + kSplit, device);
    if (split.splits > 1) tilings.push_back(split);
    const GeneralTiling modest = divide(problem, number + kModestSplit, device);
    if (modest.splits > 1 && modest.splits < split.splits) modest_tilings.push_back(modest);
  }
  std::ranges::stable_sort(tilings, {}, &GeneralTiling::microseconds);
  // Selection keeps only an engine's first few variants, so the best modest one comes second.
  if (!modest_tilings.empty() && partial_bytes(problem, tilings[0].splits) > kModestWorkspace) {
    const auto modest = std::ranges::min(modest_tilings, {}, &GeneralTiling::microseconds);
    const auto first = std::ranges::find_if(tilings, [&](const GeneralTiling& each) {
      return partial_bytes(problem, each.splits) <= kModestWorkspace;
    });
    if (modest.microseconds < first->microseconds) {
      tilings.insert(tilings.begin() + 1, modest);
    } else {
      std::rotate(tilings.begin() + 1, first, first + 1);
    }
  }

  // Autotuning clients run all that is offered, so hopeless variants are left out.
  const double limit = 4 * tilings.front().microseconds + 200;
  Offer offer;
  bool needs_workspace = true;
  for (const GeneralTiling& tiling : tilings) {
    const bool is_split = tiling.splits > 1;
    if (tiling.microseconds > limit && (is_split || !needs_workspace)) continue;
    offer.variants.push_back({.number = tiling.number,
                              .workspace_bytes = partial_bytes(problem, tiling.splits),
                              .work = tiling.work});
    needs_workspace &= is_split;
  }
  while (offer.variants.back().workspace_bytes != 0) offer.variants.pop_back();
  return offer;
}

enum class Role : uint8_t { kSource, kPixels, kFilter };

// `tensor` and `problem` have three spatial axes.
GeneralStrides strides_of(const Tensor& tensor, Role role, const Convolution& problem) {
  GeneralStrides strides{.axes = {tensor.stride(2), tensor.stride(3), tensor.stride(4)}};
  const int grouped_axis = role == Role::kFilter ? 0 : 1;
  strides.group = tensor.dim(grouped_axis) / problem.groups() * tensor.stride(grouped_axis);
  if (role == Role::kFilter) {
    const bool backward = problem.pass == Pass::kDataGradient;
    strides.channel = tensor.stride(backward ? 0 : 1);
    strides.column = tensor.stride(backward ? 1 : 0);
  } else {
    strides.image = tensor.stride(0);
    (role == Role::kSource ? strides.channel : strides.column) = tensor.stride(1);
  }
  return strides;
}

// The epilogue numbers the elements in the order of the result's memory.
Epilogue epilogue_of(const Convolution& problem) {
  if (channels_are_inner(problem.result())) return Epilogue(problem);
  return {problem, Epilogue::natural_order(problem.x.rank())};
}

Tensor numbering_of(const Tensor& result) {
  return (channels_are_inner(result) ? Tensor::channels_last : Tensor::channels_first)(
      result.type(), result.dims());
}

GeneralParameters parameters_of(const Convolution& original, const GeneralTiling& tiling) {
  const Convolution problem = original.with_spatial_rank(3);
  const WindowRoles roles(problem);
  const Role result = problem.pass == Pass::kFilterGradient ? Role::kFilter : Role::kPixels;
  return {
      .axes = {WindowAxis::of(problem, 0), WindowAxis::of(problem, 1), WindowAxis::of(problem, 2)},
      .source_strides = strides_of(roles.source, Role::kSource, problem),
      .pixel_strides = strides_of(roles.pixels, Role::kPixels, problem),
      .filter_strides = strides_of(problem.w, Role::kFilter, problem),
      .number_strides = strides_of(numbering_of(problem.result()), result, problem),
      .images = static_cast<int>(problem.x.dim(0)),
      .groups = Divisor::of(problem.groups()),
      .channels = Divisor::of(roles.channels),
      .columns = Divisor::of(roles.columns),
      .blocks = tiling.blocks,
      .split_length = tiling.split_length,
      .split_stride = problem.w.elements()};
}

KernelSpec kernel_of(const Convolution& problem, const Epilogue& epilogue, int number) {
  const WindowRoles roles(problem);
  const bool to_filter = problem.pass == Pass::kFilterGradient;
  const auto named = [&](std::string_view name, const Tensor& ordered) {
    return epilogue.kernel("ops/convolution/general", name)
        .with("PASS", static_cast<int>(problem.pass))
        .with("IS_SPLIT", number >= kSplit)
        .with("CHANNELS_ARE_INNER", channels_are_inner(ordered));
  };
  if (number % kSplit == kDirect) {
    if (!to_filter) {
      return named("general_direct", roles.pixels).with("HAS_ONE_CHANNEL", roles.channels == 1);
    }
    return named("general_direct_filter", roles.source)
        .with("SEGMENT", kSegment)
        .with("ELEMENTS", direct_elements(problem));
  }
  const bool pixels_are_inner = !channels_are_inner(roles.pixels);
  const bool columns_are_inner = problem.pass == Pass::kDataGradient && problem.w.stride(1) == 1;
  return kGeneralTiles[number % kSplit]
      .configure(named("general_tiled", roles.source))
      .with("RIGHT_IS_K_MAJOR", to_filter ? pixels_are_inner : !columns_are_inner)
      .with("RESULT_RUNS_ALONG_ROWS", to_filter || pixels_are_inner);
}

Launcher prepare(const Convolution& problem, int variant, Gpu& gpu) {
  const GeneralTiling tiling = divide(problem, variant, gpu.description());
  const Epilogue epilogue = epilogue_of(problem);
  return window_launcher(
      problem, epilogue, gpu.load(kernel_of(problem, epilogue, variant)),
      {.grid = {std::min<int64_t>(tiling.blocks, INT_MAX), 1, 1}, .threads = kThreads},
      parameters_of(problem, tiling), tiling.splits, gpu);
}

}  // namespace

const Engine& general_convolution() {
  static const GpuEngine<Convolution> kEngine({0, "general_convolution", Tier::kGeneral}, offer,
                                              prepare);
  return kEngine;
}

}  // namespace glassdnn::cuda::convolution
