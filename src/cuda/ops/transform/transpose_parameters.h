// Shared by host and device code.
#pragma once

#include "cuda/device/quick_index.h"

namespace glassdnn::cuda::transform {

constexpr int kTransposeThreads = 256;

// x is a batch of matrices that are densest along their rows. y is densest along the columns.
struct TransposeParameters {
  // A tile's first element in each tensor, and its row and column in the matrix.
  enum { kY, kX, kRow, kColumn, kPlaces };

  // One side of a tile, which is cut into vectors.
  struct Side {
    long long extent;  // Of the matrix.
    long long x_stride;
    long long y_stride;
    int tile;
    Divisor vectors;  // In a line. For a flat access, the elements in a line.
  };

  void* x;
  void* y;
  Blend blend;
  QuickIndex<kPlaces> tiles;
  Side rows;
  Side columns;
  int pitch;  // Elements from one row of the tile in shared memory to the next.
};

}  // namespace glassdnn::cuda::transform
