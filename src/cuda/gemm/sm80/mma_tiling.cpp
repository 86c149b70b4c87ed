#include "cuda/gemm/sm80/mma_tiling.h"

#include <algorithm>
#include <climits>

#include "base/math.h"
#include "cuda/gemm/prologue/prologue.h"

namespace glassdnn::cuda {
namespace {

struct MmaTile {
  // Turing's copies pass through registers, where a large K step and large warp tiles leave no
  // room.
  enum Gpus : uint8_t { kFromAmpere, kTuring, kAll };

  MmaConfig config;  // With no stages yet, and as many resident blocks as registers allow.
  Gpus gpus = kFromAmpere;
};

// A variant's number is its index here, so tiles are only ever appended.
constexpr std::array<MmaTile, 15> kTiles{{
    {{128, 128, 128, 2, 2, 2}},
    {{128, 128, 64, 2, 2, 2}},
    {{256, 128, 128, 4, 2, 1}},
    {{96, 128, 128, 2, 2, 2}},
    {{96, 128, 64, 2, 2, 3}},
    {{128, 96, 64, 2, 2, 3}},
    {{256, 64, 64, 4, 1, 2}},
    {{128, 64, 128, 2, 2, 3}},
    {{64, 128, 128, 2, 2, 3}},
    {{64, 64, 128, 2, 2, 4}},
    {{64, 192, 128, 1, 4, 2}},
    {{128, 32, 64, 4, 1, 4}, MmaTile::kAll},
    {{32, 128, 64, 1, 4, 4}, MmaTile::kAll},
    {{128, 128, 64, 2, 4, 1}, MmaTile::kTuring},
    {{128, 64, 64, 2, 2, 2}, MmaTile::kTuring},
}};

// Accumulators that take over half of the registers leave no room for a window's coordinates, an
// epilogue, TF32's addresses or integers' scaling. Such kernels get one resident block fewer.
int blocks_in_registers(const MmaConfig& tile, const MmaWork& work) {
  constexpr int kRegisters = 1 << 16;
  const bool is_tight = 2 * tile.rows * tile.columns * tile.resident_blocks > kRegisters;
  const bool is_plain = work.is_plain && is_half(work.type);
  return tile.resident_blocks - (is_tight && !is_plain ? 1 : 0);
}

// Sets the stages and the residency, or returns false if the tile does not suit the device.
bool fit_device(MmaTiling& tiling, const MmaWork& work, const DeviceDescription& device) {
  MmaConfig& tile = tiling.tile;
  const bool is_turing = !device.has_async_copies();
  if (kTiles.at(tiling.variant).gpus == (is_turing ? MmaTile::kFromAmpere : MmaTile::kTuring))
    return false;
  const int reserved_bytes = is_turing ? 0 : 1024;
  // A third stage is worth more than another resident block, and a fourth is worth less. Turing's
  // copies finish within their step, so two serve it.
  const int least_stages = is_turing ? 2 : 3;
  const int most_stages = is_turing ? 2 : 4;
  for (int blocks = blocks_in_registers(tile, work); blocks > 0; --blocks) {
    const int room = std::min(device.shared_bytes_per_block,
                              device.shared_bytes_per_multiprocessor / blocks - reserved_bytes);
    tile.resident_blocks = blocks;
    tile.stages = std::min(room / tile.stage_bytes(), most_stages);
    tiling.shared_bytes = tile.shared_bytes(size_of(work.type));
    if (tile.stages >= least_stages && tiling.shared_bytes <= room) return true;
  }
  return false;
}

// Under dependent launch, blocks take any slot that the kernel before has left free, so a grid with
// fewer blocks than slots crowds onto some SMs. Requesting unused shared memory spreads them out.
void spread_blocks(MmaTiling& tiling, const DeviceDescription& device) {
  const int64_t share = ceil_div(tiling.blocks, device.multiprocessors);
  if (!device.has_dependent_launch() || share >= tiling.tile.resident_blocks) return;
  tiling.shared_bytes =
      std::max<int>(tiling.shared_bytes, device.shared_bytes_per_multiprocessor / (share + 1));
}

GemmWork work_of(const MmaTiling& tiling, const MmaWork& work, const DeviceDescription& device) {
  const MmaConfig& tile = tiling.tile;
  const double area = tile.rows * tile.columns;
  // Each line is stored once, and loaded by every warp that shares it.
  const int lines = tile.rows * (1 + tile.column_warps) + tile.columns * (1 + tile.row_warps);
  const int64_t split_blocks = tiling.splits == 1 ? 0 : tiling.blocks;
  return {
      .family = GemmFamily::kMma,
      .resident_blocks = tile.resident_blocks,
      .block_threads = tile.threads(),
      .tiles = ceil_div(tiling.blocks, device.multiprocessors),
      .steps = static_cast<double>(ceil_div(ceil_div(work.size_k, tiling.tile_k), tiling.splits)),
      .multiply_adds = area * tile.k_bytes / 2,
      .shared_bytes = static_cast<double>(lines * tile.k_bytes),
      .extra_cycles =
          work.has_prologue ? kPrologueCyclesPerLine * tile.rows * tile.k_bytes / 128 : 0,
      .results = area,
      .dram_bytes = work.bytes,
      .split_k_bytes = sizeof(float) * area * static_cast<double>(split_blocks)};
}

}  // namespace

std::string why_unsupported_by_mma(DataType type, bool allows_tf32,
                                   const DeviceDescription& device) {
  if (type == DataType::kFloat32 && !allows_tf32) return "TF32 is not allowed";
  if (!device.has_mma(type))
    return format("sm_{} has no mma.sync for {}", device.architecture, name_of(type));
  return {};
}

KernelSpec MmaTiling::configure(KernelSpec spec) const {
  return spec.with_fields("CONFIG", {{"rows", tile.rows},
                                     {"columns", tile.columns},
                                     {"k_bytes", tile.k_bytes},
                                     {"row_warps", tile.row_warps},
                                     {"column_warps", tile.column_warps},
                                     {"resident_blocks", tile.resident_blocks},
                                     {"stages", tile.stages}});
}

std::vector<MmaTiling> rank_mma_tilings(const MmaWork& work, const DeviceDescription& device) {
  std::vector<MmaTiling> tilings;
  for (int variant = 0; variant < static_cast<int>(kTiles.size()); ++variant) {
    MmaTiling tiling{variant, kTiles[variant].config};
    tiling.tile_k = tiling.tile.k_bytes / size_of(work.type);
    if (!fit_device(tiling, work, device)) continue;
    tiling.row_tiles = ceil_div(work.rows, tiling.tile.rows);
    tiling.column_tiles = ceil_div(work.columns, tiling.tile.columns);
    const int64_t tiles = tiling.row_tiles * tiling.column_tiles * work.count;
    if (tiles > INT_MAX) continue;

    // The split counts worth trying give every SM the same number of blocks.
    const int64_t limit =
        std::clamp<int64_t>(ceil_div(work.size_k, tiling.tile_k) / 2, 1, work.most_splits);
    MmaTiling best;
    for (int rounds = 0; rounds <= 4; ++rounds) {
      tiling.splits = std::clamp<int64_t>(rounds * device.multiprocessors / tiles, 1, limit);
      tiling.blocks = tiles * tiling.splits;
      tiling.work = work_of(tiling, work, device);
      tiling.microseconds = predict_microseconds(tiling.work, device);
      if (rounds == 0 || tiling.microseconds < best.microseconds) best = tiling;
    }
    spread_blocks(best, device);
    tilings.push_back(best);
  }
  std::ranges::stable_sort(tilings, {}, &MmaTiling::microseconds);
  return tilings;
}

}  // namespace glassdnn::cuda
