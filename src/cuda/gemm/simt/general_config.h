// What a GEMM kernel on the FMA units is compiled for. Shared by host and device code.
#pragma once

namespace glassdnn::cuda {

struct GeneralConfig {
  static constexpr int kThreads = 256;
  static constexpr int kTileK = 16;

  int rows, columns;
  // A thread's accumulators are patches of 4 x 4.
  int row_patches, column_patches;
};

}  // namespace glassdnn::cuda
