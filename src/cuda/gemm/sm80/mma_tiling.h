// The mma.sync engines' tiles, and the rule that ranks them.
#pragma once

#include <vector>

#include "cuda/gpu.h"

namespace glassdnn::cuda {

struct MmaTile {
  // Turing's copies pass through registers, where a large K step and large warp tiles leave no
  // room.
  enum Gpus : uint8_t { kFromAmpere, kTuring, kAll };

  int rows, columns;
  int k_bytes;
  int row_warps, column_warps;
  // How many blocks an SM has registers for.
  int resident_blocks;
  Gpus gpus = kFromAmpere;

  int threads() const { return 32 * row_warps * column_warps; }
};

// One tile, fitted to a problem and a device.
struct MmaTiling {
  int variant = 0;
  MmaTile tile{};
  int tile_k = 0;  // Of a step, in elements.
  int stages = 0;
  int shared_bytes = 0;
  int resident_blocks = 0;  // As shared memory also allows.
  int64_t row_tiles = 0;
  int64_t column_tiles = 0;
  int64_t splits = 1;
  int64_t blocks = 0;
  double cycles = 0;  // By prediction.

  // `spec` with the macros of mma_tile.cuh.
  KernelSpec configure(KernelSpec spec) const;
  LaunchShape launch_shape() const {
    return {.grid = {blocks, 1, 1}, .threads = tile.threads(), .shared_bytes = shared_bytes};
  }
};

// `count` GEMMs of one size.
struct MmaWork {
  DataType type;
  int64_t rows, columns, size_k;
  int64_t count;
  double bytes;  // Of all their tensors.
  // Whether the kernel needs no registers for a window's coordinates or for an epilogue.
  bool is_plain;
  int64_t most_splits = 1;
};

// Why mma.sync cannot multiply this type, or empty if it can.
std::string why_unsupported_by_mma(DataType type, bool allows_tf32,
                                   const DeviceDescription& device);

// The tilings that fit, the fastest first.
std::vector<MmaTiling> rank_mma_tilings(const MmaWork& work, const DeviceDescription& device);

}  // namespace glassdnn::cuda
