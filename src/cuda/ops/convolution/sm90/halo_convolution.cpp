#include <algorithm>

#include "base/math.h"
#include "cuda/engines.h"
#include "cuda/ops/convolution/common/resum_filter.h"
#include "cuda/ops/convolution/sm90/halo_parameters.h"
#include "cuda/ops/convolution/sm90/hopper_common.h"
#include "cuda/ops/convolution/sm90/hopper_cost.h"

namespace glassdnn::cuda::convolution {
namespace {

using namespace hopper;
using Pass = Convolution::Pass;

// A variant's number is its index here. The problem and the device give the other fields.
constexpr std::array<HaloConfig, 10> kConfigs{{
    {.schedule = kPingPong, .patch_height = 32, .cluster = 1},
    {.schedule = kPingPong, .patch_height = 28, .cluster = 1},
    {.schedule = kPingPong, .patch_height = 24, .cluster = 1},
    {.schedule = kPingPong, .patch_height = 16, .cluster = 1},
    {.schedule = kSingleTile, .patch_height = 16, .cluster = 1},
    {.schedule = kSingleTile, .patch_height = 14, .cluster = 1},
    {.schedule = kSingleTile, .patch_height = 8, .cluster = 1},
    {.schedule = kSingleTile, .patch_height = 16, .cluster = 2},
    {.schedule = kSingleTile, .patch_height = 14, .cluster = 2},
    {.schedule = kSingleTile, .patch_height = 8, .cluster = 2},
}};

struct Layout {
  HaloShape shape;
  int64_t tiles = 0;  // In a filter gradient, over all parts of K.
  int64_t splits = 1;
  Workload work;
};

HaloShape shape_of(const Convolution& problem, int height, const DeviceDescription& device) {
  const bool backward = problem.pass == Pass::kDataGradient;
  const Tensor& cut = backward ? problem.x : problem.y;
  const auto start = [&](int axis) {
    return static_cast<int>(backward ? problem.pad[axis] - (kHaloWindow - 1) : -problem.pad[axis]);
  };
  const int64_t across = ceil_div(cut.dim(3), kPatchWidth);
  const int64_t down = ceil_div(cut.dim(2), height);
  const HopperGroups groups = groups_of(problem);
  return {
      .width = static_cast<int>(cut.dim(3)),
      .height = static_cast<int>(cut.dim(2)),
      .source_width = static_cast<unsigned>(source_of(problem).dim(3)),
      .source_height = static_cast<unsigned>(source_of(problem).dim(2)),
      .left = start(1),
      .top = start(0),
      .patches_across = Divisor::of(across),
      .patches_down = Divisor::of(down),
      .patches = static_cast<int>(across * down * cut.dim(0)),
      .rows = static_cast<int>(cut.dim(1)),
      .row_blocks = Divisor::of(ceil_div(cut.dim(1), kLineElements)),
      .groups = groups,
      .source_blocks = Divisor::of(ceil_div(groups.source_channels, line_elements(problem.type()))),
      .reverses_taps = backward != problem.flips,
      .streams_result = streams_result(problem, device),
      .parts = 1};
}

Layout lay_out(const Convolution& problem, const HaloConfig& config,
               const DeviceDescription& device) {
  constexpr int64_t kFilterLines = int64_t{kHaloTaps} * kLineElements;
  const int64_t pixels = config.patch_pixels();
  const int64_t halo_lines = int64_t{config.halo_height()} * kHaloWidth;
  Layout layout{.shape = shape_of(problem, config.patch_height, device)};
  HaloShape& shape = layout.shape;
  const int64_t source_blocks = shape.source_blocks.value;
  if (config.schedule == kSingleTile) {
    const int64_t tiles = shape.row_blocks.value * source_blocks;
    layout.splits = count_splits(tiles, shape.patches, config.cluster, device);
    shape.parts = static_cast<int>(layout.splits) * config.cluster;
    layout.tiles = tiles * shape.parts;
    layout.work = {.tiles = ceil_div(layout.tiles, device.multiprocessors),
                   .steps = ceil_div(shape.patches, shape.parts),
                   .tile_accumulators = kLineElements * kFilterLines,
                   .step_k = pixels,
                   .step_lines = pixels + halo_lines,
                   .adds_across_cluster = config.cluster > 1,
                   .partial_bytes = partial_bytes(problem, layout.splits)};
  } else {
    layout.tiles = int64_t{shape.row_blocks.value} * shape.patches;
    layout.work = {.tiles = ceil_div(layout.tiles, device.multiprocessors),
                   .steps = source_blocks,
                   .tile_accumulators = kLineElements * pixels,
                   .step_k = kFilterLines,
                   .step_lines = halo_lines + (source_blocks > 1 ? kFilterLines : 0),
                   .prologue_lines = halo_lines};
  }
  return layout;
}

Offer offer(const Convolution& problem, const DeviceDescription& device) {
  if (std::string reason = why_unsupported(problem, device); !reason.empty()) return {{}, reason};
  if (problem.w.spatial_dims() != Dims{kHaloWindow, kHaloWindow} || !problem.stride.all_equal(1) ||
      !problem.dilation.all_equal(1)) {
    return Offer::decline("it needs a 3x3 filter with stride and dilation 1");
  }
  if (problem.type() == DataType::kFloat32 && !filter_is_k_major(problem)) {
    return Offer::decline("in TF32, the filter must be K-major");
  }
  Offer result{.declined = why_unsupported_fusion(problem)};
  if (!result.declined.empty()) return result;
  for (int variant = 0; variant < std::ssize(kConfigs); ++variant) {
    const HaloConfig& config = kConfigs.at(variant);
    const bool sums_patches = config.schedule == kSingleTile;
    if (sums_patches != (problem.pass == Pass::kFilterGradient)) continue;
    const Layout layout = lay_out(problem, config, device);
    if (!sums_patches &&
        layout.work.tile_accumulators > most_warpgroup_accumulators(problem, kLineElements))
      continue;
    if (layout.shape.parts > layout.shape.patches) continue;
    result.variants.push_back(variant_of(variant, problem, layout.work, device));
  }
  std::ranges::stable_sort(result.variants, {}, &Variant::predicted_microseconds);
  return result;
}

int64_t parts(const Convolution& problem, int variant, const Tensor& total,
              const DeviceDescription& device) {
  return parts_of(total, Epilogue(problem),
                  shape_of(problem, kConfigs.at(variant).patch_height, device).patches);
}

Launcher prepare(const Convolution& problem, int variant, Gpu& gpu) {
  const DeviceDescription& device = gpu.description();
  HaloConfig config = kConfigs.at(variant);
  config.filter = line_order(filter_is_k_major(problem));
  config.stages = config.block().stages_within(device.shared_bytes_per_block);
  const Layout layout = lay_out(problem, config, device);
  const int height = config.patch_height;
  const bool sums_patches = config.schedule == kSingleTile;

  const Epilogue epilogue(problem);
  const KernelSpec spec = epilogue
                              .kernel("ops/convolution/sm90",
                                      sums_patches ? "halo_filter_gradient" : "halo_convolution")
                              .with_fields("CONFIG", {{"schedule", enumerator_of(config.schedule)},
                                                      {"patch_height", height},
                                                      {"filter", enumerator_of(config.filter)},
                                                      {"cluster", config.cluster},
                                                      {"stages", config.stages}});
  const LaunchShape launch = launch_for_tiles(config.block(), layout.tiles, device);
  const TensorMapping left = sums_patches
                                 ? TensorMapping::tiled(innermost_first(problem.y),
                                                        {kLineElements, kPatchWidth, height, 1})
                                 : filter_mapping(problem);
  const TensorMapping source =
      TensorMapping::tiled(innermost_first(source_of(problem)),
                           {line_elements(problem.type()), kHaloWidth, config.halo_height(), 1},
                           problem.type())
          .with_strides(outer_strides(source_of(problem)));
  const Prologue prologue = prologue_of(problem);
  const auto launcher = [&](const auto&... more) {
    return make_launcher(problem, epilogue, gpu, prologue.configure(spec), launch, left, source,
                         layout.shape, layout.splits, more...);
  };
  if (!sums_patches) return launcher(SkeletonBinder(launch, layout.tiles, prologue));
  return launcher([sum = pixel_sum_of(problem)](const Kernel&, const Arguments& run) {
    return with_addresses(sum, run);
  });
}

}  // namespace

const Engine& halo_convolution() {
  static const GpuEngine<Convolution> kEngine({4, "halo_convolution", Tier::kHopper}, offer,
                                              prepare, parts);
  return kEngine;
}

}  // namespace glassdnn::cuda::convolution
