#include <algorithm>

#include "cuda/engines.h"
#include "cuda/ops/convolution/sm90/hopper_common.h"
#include "cuda/ops/convolution/sm90/hopper_cost.h"
#include "cuda/ops/convolution/sm90/hopper_geometry.h"
#include "cuda/ops/convolution/sm90/hopper_tiles.h"

namespace glassdnn::cuda::convolution {
namespace {

using namespace hopper;

Offer offer(const Convolution& given, const DeviceDescription& device) {
  const Convolution problem = with_two_or_three_axes(given);
  Offer result{.declined = why_unsupported_fusion(given)};
  if (result.declined.empty()) result.declined = why_unsupported(problem, device);
  if (result.declined.empty()) result.declined = Geometry::why_unsupported(problem);
  if (!result.declined.empty()) return result;
  // A stage does not tell which of its lines are padding.
  const bool is_unpadded = problem.pass == Convolution::Pass::kForward
                               ? problem.pad.all_equal(0) && problem.pad_end.all_equal(0)
                               : problem.is_pointwise();
  if (!problem.prologue.empty() && !is_unpadded)
    return Offer::decline("a prologue would meet padding");
  const int64_t channels = source_of(problem).dim(1);
  if (problem.pass != Convolution::Pass::kFilterGradient && problem.taps() > 1 &&
      channels < line_elements(problem.type()) / 2) {
    return Offer::decline("{} channels leave most of every step empty", channels);
  }
  for (const Tiling& tiling : rank_tilings(problem, Geometry(problem).shape(), device)) {
    result.variants.push_back(tiling.variant);
  }
  return result;
}

Tiling tiling_of(const Convolution& problem, const HopperShape& shape, int variant,
                 const DeviceDescription& device) {
  const std::vector<Tiling> tilings = rank_tilings(problem, shape, device);
  return *std::ranges::find(tilings, variant,
                            [](const Tiling& each) { return each.variant.number; });
}

int64_t parts(const Convolution& given, int variant, const Tensor& total,
              const DeviceDescription& device) {
  const Convolution problem = with_two_or_three_axes(given);
  const HopperShape shape = Geometry(problem).shape();
  return parts_of(total, Epilogue(given),
                  tiling_of(problem, shape, variant, device).column_tiles * shape.phases);
}

Launcher prepare(const Convolution& given, int variant, Gpu& gpu) {
  const Convolution problem = with_two_or_three_axes(given);
  const DeviceDescription& device = gpu.description();
  const Geometry geometry(problem);
  HopperShape shape = geometry.shape();
  const Tiling tiling = tiling_of(problem, shape, variant, device);
  const int cluster = tiling.cluster;
  shape.row_tiles = Divisor::of(tiling.row_tiles);
  shape.column_tiles = Divisor::of(tiling.column_tiles);
  shape.tiles = static_cast<int>(tiling.tiles());
  shape.splits = static_cast<int>(tiling.splits);
  shape.streams_result = streams_result(problem, device);
  // Prefetching delays the first real load, which pays off only in a memory-bound kernel.
  shape.prefetched_steps = memory_to_math_ratio(problem) > 1 ? 4 : 1;

  const bool sums_positions = problem.pass == Convolution::Pass::kFilterGradient;
  const HopperConfig config =
      with_most_stages({.schedule = sums_positions ? kSingleTile : kPingPong,
                        .rows = tiling.rows,
                        .columns = tiling.columns,
                        .left = line_order(!sums_positions && filter_is_k_major(problem)),
                        .right = line_order(!sums_positions),
                        .cluster = cluster},
                       device);
  const LaunchShape launch =
      launch_for_tiles(config.block(), tiling.tiles() * tiling.splits, device);
  const Epilogue epilogue(given);
  const std::string_view name = sums_positions ? "hopper_filter_gradient" : "hopper_convolution";
  KernelSpec spec = configured(epilogue.kernel("ops/convolution/sm90", name), config)
                        .with("AXES", problem.spatial_rank());
  if (sums_positions) {
    const auto gradient =
        TensorMapping::tiled({shape.rows, 1, shape.positions}, {kLineElements, 1, kLineElements});
    return make_launcher(problem, epilogue, gpu, spec, launch, gradient,
                         geometry.source_mapping(kLineElements / cluster), shape, tiling.splits);
  }
  const int line = line_elements(problem.type());
  spec.with("PASS", static_cast<int>(problem.pass))
      .with("SHORT_LAST_LINE", (shape.groups.source_channels - 1) % line < line / 2)
      .with("STRIDED_RESULT", shape.phases > 1);
  const Prologue prologue = prologue_of(given);
  return make_launcher(problem, epilogue, gpu, prologue.configure(spec), launch,
                       filter_mapping(problem), geometry.source_mapping(tiling.columns / cluster),
                       shape, 1, SkeletonBinder(launch, shape.tiles, prologue));
}

}  // namespace

const Engine& hopper_convolution() {
  static const GpuEngine<Convolution> kEngine({2, "hopper_convolution", Tier::kHopper}, offer,
                                              prepare, parts);
  return kEngine;
}

}  // namespace glassdnn::cuda::convolution
