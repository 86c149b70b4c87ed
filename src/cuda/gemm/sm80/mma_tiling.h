// The mma.sync engines' tiles, and the rule that ranks them.
#pragma once

#include <vector>

#include "cuda/gemm/sm80/mma_config.h"
#include "cuda/gpu.h"

namespace glassdnn::cuda {

// One tile, fitted to a problem and a device.
struct MmaTiling {
  int variant = 0;
  MmaConfig tile{};
  int tile_k = 0;  // Of a step, in elements.
  int shared_bytes = 0;
  int64_t row_tiles = 0;
  int64_t column_tiles = 0;
  int64_t splits = 1;
  int64_t blocks = 0;
  GemmWork work{};
  double microseconds = 0;  // By prediction.

  Variant offered(size_t workspace_bytes) const {
    return {.number = variant,
            .workspace_bytes = workspace_bytes,
            .uses_tensor_cores = true,
            .work = work};
  }
  // `spec` with the macro CONFIG.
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
  // Whether the kernel needs no registers for a window's coordinates, a prologue or an epilogue.
  bool is_plain;
  int64_t most_splits = 1;
  bool has_prologue = false;
};

// Why mma.sync cannot multiply this type, or empty if it can.
std::string why_unsupported_by_mma(DataType type, bool allows_tf32,
                                   const DeviceDescription& device);

// The tilings that fit, the fastest first.
std::vector<MmaTiling> rank_mma_tilings(const MmaWork& work, const DeviceDescription& device);

}  // namespace glassdnn::cuda
