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

struct Patching {
  bool for_filter_gradient;
  int height;
  int cluster;  // Blocks that reduce a filter gradient's partial sums in shared memory.
};

// A variant's number is its index here.
constexpr std::array<Patching, 10> kPatchings{{
    {false, 32, 1},
    {false, 28, 1},
    {false, 24, 1},
    {false, 16, 1},
    {true, 16, 1},
    {true, 14, 1},
    {true, 8, 1},
    {true, 16, 2},
    {true, 14, 2},
    {true, 8, 2},
}};

struct Layout {
  HaloShape shape;
  int64_t blocks = 0;  // Of the launch.
  int64_t splits = 1;
  Workload work;
};

int halo_height(const Patching& patching) { return patching.height + kHaloWindow - 1; }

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

Layout lay_out(const Convolution& problem, const Patching& patching,
               const DeviceDescription& device) {
  constexpr int64_t kFilterLines = int64_t{kHaloTaps} * kLineElements;
  const int64_t pixels = int64_t{patching.height} * kPatchWidth;
  const int64_t halo_lines = int64_t{halo_height(patching)} * kHaloWidth;
  Layout layout{.shape = shape_of(problem, patching.height, device)};
  HaloShape& shape = layout.shape;
  const int64_t source_blocks = shape.source_blocks.value;
  if (patching.for_filter_gradient) {
    const int64_t tiles = shape.row_blocks.value * source_blocks;
    layout.splits = count_splits(tiles, shape.patches, patching.cluster, device);
    shape.parts = static_cast<int>(layout.splits) * patching.cluster;
    layout.blocks = tiles * shape.parts;
    layout.work = {.tiles = ceil_div(layout.blocks, device.multiprocessors),
                   .steps = ceil_div(shape.patches, shape.parts),
                   .tile_accumulators = kLineElements * kFilterLines,
                   .step_k = pixels,
                   .step_lines = pixels + halo_lines,
                   .adds_across_cluster = patching.cluster > 1,
                   .partial_bytes = partial_bytes(problem, layout.splits)};
  } else {
    const int64_t tiles = int64_t{shape.row_blocks.value} * shape.patches;
    layout.blocks = std::min<int64_t>(tiles, device.multiprocessors);
    layout.work = {.tiles = ceil_div(tiles, device.multiprocessors),
                   .steps = source_blocks,
                   .tile_accumulators = kLineElements * pixels,
                   .step_k = kFilterLines,
                   .step_lines = halo_lines + (source_blocks > 1 ? kFilterLines : 0)};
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
  Offer result;
  for (int variant = 0; variant < std::ssize(kPatchings); ++variant) {
    const Patching& patching = kPatchings.at(variant);
    if (patching.for_filter_gradient != (problem.pass == Pass::kFilterGradient)) continue;
    const Layout layout = lay_out(problem, patching, device);
    if (!patching.for_filter_gradient &&
        layout.work.tile_accumulators > most_warpgroup_accumulators(problem))
      continue;
    if (layout.shape.parts > layout.shape.patches) continue;
    result.variants.push_back(
        {variant, layout.work.partial_bytes, true, predict_microseconds(problem, layout.work)});
  }
  std::ranges::stable_sort(result.variants, {}, &Variant::predicted_microseconds);
  return result;
}

Launcher prepare(const Convolution& problem, int variant, Gpu& gpu) {
  const Patching& patching = kPatchings.at(variant);
  const Layout layout = lay_out(problem, patching, gpu.description());
  const int height = patching.height;
  const bool sums_patches = patching.for_filter_gradient;
  int stage_bytes =
      static_cast<int>(round_up(int64_t{halo_height(patching)} * kHaloWidth * kLineBytes, 1024));
  int other_bytes = kSharedOverhead;
  if (sums_patches) {
    stage_bytes += height * kPatchWidth * kLineBytes;
  } else {
    other_bytes += kHaloTaps * kLineElements * kLineBytes + kPixelWriterBytes;
  }
  const int stages = (gpu.description().shared_bytes_per_block - other_bytes) / stage_bytes;

  const Epilogue epilogue(problem);
  const KernelSpec spec = epilogue
                              .kernel("ops/convolution/sm90",
                                      sums_patches ? "halo_filter_gradient" : "halo_convolution")
                              .with("FILTER_ORDER", line_order(filter_is_k_major(problem)))
                              .with("PATCH_HEIGHT", height)
                              .with("CLUSTER", patching.cluster)
                              .with("STAGES", stages);
  const LaunchShape launch{.grid = {layout.blocks, 1, 1},
                           .threads = 3 * kWarpgroupThreads + (sums_patches ? kWarpThreads : 0),
                           .shared_bytes = stages * stage_bytes + other_bytes,
                           .cluster = patching.cluster};
  const TensorMapping left = sums_patches
                                 ? TensorMapping::tiled(innermost_first(problem.y),
                                                        {kLineElements, kPatchWidth, height, 1})
                                 : filter_mapping(problem);
  const TensorMapping source =
      TensorMapping::tiled(innermost_first(source_of(problem)),
                           {line_elements(problem.type()), kHaloWidth, halo_height(patching), 1},
                           problem.type())
          .with_strides(outer_strides(source_of(problem)));
  const auto launcher = [&](auto... more) {
    return make_launcher(problem, epilogue, gpu, spec, launch, left, source, layout.shape,
                         layout.splits, more...);
  };
  if (!sums_patches) return launcher();
  return launcher(
      [sum = pixel_sum_of(problem)](const Arguments& run) { return with_addresses(sum, run); });
}

}  // namespace

const Engine& halo_convolution() {
  static const GpuEngine<Convolution> kEngine({4, "halo_convolution", Tier::kHopper}, offer,
                                              prepare);
  return kEngine;
}

}  // namespace glassdnn::cuda::convolution
