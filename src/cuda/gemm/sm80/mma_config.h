// What an mma.sync GEMM kernel is compiled for. The host sizes the launch from the same struct.
#pragma once

#include "cuda/device/divisor.h"

namespace glassdnn::cuda {

struct MmaConfig {
  int rows, columns;
  int k_bytes;  // Of a step.
  int row_warps, column_warps;
  int resident_blocks;  // On one SM.
  int stages = 0;

  GLASSDNN_SHARED constexpr int threads() const { return 32 * row_warps * column_warps; }
  // A stage holds a step of A, then one of B.
  GLASSDNN_SHARED constexpr int stage_bytes() const { return (rows + columns) * k_bytes; }
  // The epilogue reuses the stages, and may need room for the whole rounded tile.
  GLASSDNN_SHARED constexpr int shared_bytes(int element_bytes) const {
    const int pipeline = stages * stage_bytes(), tile = rows * columns * element_bytes;
    return pipeline > tile ? pipeline : tile;
  }
};

}  // namespace glassdnn::cuda
