#include "cuda/ops/convolution/sm90/hopper_tiles.h"

#include <algorithm>

#include "base/math.h"
#include "cuda/ops/convolution/sm90/hopper_cost.h"

namespace glassdnn::cuda::convolution::hopper {
namespace {

struct Tile {
  int rows, columns;
};

// A variant's number is its index here.
constexpr std::array<Tile, 9> kTiles{{
    {64, 64},
    {64, 128},
    {64, 192},
    {64, 256},
    {128, 64},
    {128, 96},
    {128, 128},
    {128, 192},
    {128, 256},
}};

// The filter's squares of 64 source channels by one tap.
int64_t panels_of(const HopperShape& shape) {
  return int64_t{shape.taps} * shape.source_blocks.value;
}

// Whether row tiles come in pairs that read the same source.
bool pairs_rows(const HopperShape& shape, const Tiling& tiling) {
  return ceil_div(shape.groups.rows.value, tiling.rows) % 2 == 0;
}

// Each of these completes a tiling and its workload, or returns false if the tile does not suit.

bool tile_pixels(const Convolution& problem, const HopperShape& shape,
                 const DeviceDescription& device, Tiling& tiling, Workload& work) {
  if (work.tile_accumulators > most_warpgroup_accumulators(problem, tiling.rows)) return false;
  tiling.column_tiles = ceil_div(shape.positions, tiling.columns);
  tiling.cluster = pairs_rows(shape, tiling) ? 2 : 1;
  work.steps = panels_of(shape);
  work.step_lines = tiling.rows + tiling.columns / tiling.cluster;
  work.stores = shape.phases;
  work.tiles = ceil_div(tiling.tiles(), device.multiprocessors);
  work.prologue_lines = tiling.columns;
  tiling.variant = variant_of(tiling.variant.number, problem, work, device);
  return true;
}

bool tile_filters(const Convolution& problem, const HopperShape& shape,
                  const DeviceDescription& device, Tiling& tiling, Workload& work) {
  constexpr double kClearGain = 0.9;
  const int64_t columns = panels_of(shape) * kLineElements;
  if (tiling.columns % kLineElements != 0 || tiling.columns >= 2 * columns) return false;
  const int64_t steps = ceil_div(shape.positions, kLineElements);
  tiling.column_tiles = ceil_div(columns, tiling.columns);
  // The hardware merges the loads of blocks that run in lockstep, so a cluster only slows them.
  // Memory-bound blocks drift apart, and gain from multicast. So do those of a 1x1 layer inside a
  // network, where the kernel before staggers their starts.
  const bool drifts = shape.taps == 1 || memory_to_math_ratio(problem) > 2;
  tiling.cluster = pairs_rows(shape, tiling) && drifts ? 2 : 1;
  const bool shares_lines = int64_t{shape.groups.rows.value} > tiling.rows || shape.taps > 1;
  work.step_lines = tiling.rows + tiling.columns / (shares_lines ? 2 : 1);
  const auto variant_with = [&](int64_t splits) {
    work.tiles = ceil_div(tiling.tiles() * splits, device.multiprocessors);
    work.steps = ceil_div(steps, splits);
    work.partial_bytes = partial_bytes(problem, splits);
    return variant_of(tiling.variant.number, problem, work, device);
  };
  const auto time_with = [&](int64_t splits) {
    return variant_with(splits).predicted_microseconds;
  };
  tiling.splits = count_splits(tiling.tiles(), steps, 1, device);
  // Tiles that are too many to split within one wave may still fill several waves better.
  const int64_t most_splits =
      tiling.splits > 1
          ? 0
          : std::min({int64_t{4}, steps, SplitKReduction::most_splits(problem.type(), problem.w)});
  for (int64_t splits = 2; splits <= most_splits; ++splits) {
    if (time_with(splits) < kClearGain * time_with(tiling.splits)) tiling.splits = splits;
  }
  tiling.variant = variant_with(tiling.splits);
  return true;
}

}  // namespace

std::vector<Tiling> rank_tilings(const Convolution& problem, const HopperShape& shape,
                                 const DeviceDescription& device) {
  std::vector<Tiling> tilings;
  for (int variant = 0; variant < std::ssize(kTiles); ++variant) {
    const auto [rows, columns] = kTiles.at(variant);
    if (rows > round_up(shape.rows, kLineElements)) continue;
    if (problem.groups() != 1 && shape.groups.rows.value % rows != 0) continue;
    Tiling tiling{{variant}, rows, columns, ceil_div(shape.rows, rows)};
    Workload work{.tile_accumulators = int64_t{rows} * columns, .step_k = kLineElements};
    const bool suits = problem.pass == Convolution::Pass::kFilterGradient
                           ? tile_filters(problem, shape, device, tiling, work)
                           : tile_pixels(problem, shape, device, tiling, work);
    if (suits) tilings.push_back(tiling);
  }
  // With totals, a cluster of square tiles is up to a fifth faster than the flat ones, which the
  // model ranks level with it.
  const auto is_square = [](const Tiling& each) {
    return each.rows == 128 && each.columns == 128 && each.cluster == 2;
  };
  if (problem.has_totals(problem.result()) && std::ranges::any_of(tilings, is_square)) {
    std::erase_if(tilings,
                  [](const Tiling& each) { return each.rows == 64 && each.columns > 128; });
  }
  std::ranges::stable_sort(
      tilings, {}, [](const Tiling& tiling) { return tiling.variant.predicted_microseconds; });
  return tilings;
}

}  // namespace glassdnn::cuda::convolution::hopper
