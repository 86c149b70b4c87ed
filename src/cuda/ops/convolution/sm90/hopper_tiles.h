#pragma once

#include <vector>

#include "cuda/ops/convolution/sm90/hopper_common.h"
#include "cuda/ops/convolution/sm90/hopper_convolution_parameters.h"

namespace glassdnn::cuda::convolution::hopper {

// A problem's division into tiles of one size.
struct Tiling {
  Variant variant;
  int rows, columns;
  int64_t row_tiles, column_tiles;
  int cluster = 1;
  int64_t splits = 1;

  int64_t tiles() const { return row_tiles * column_tiles; }
};

// One tiling for each tile that suits the problem, the fastest by prediction first.
std::vector<Tiling> rank_tilings(const Convolution& problem, const HopperShape& shape,
                                 const DeviceDescription& device);

}  // namespace glassdnn::cuda::convolution::hopper
