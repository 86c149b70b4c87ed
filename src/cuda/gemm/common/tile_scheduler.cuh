#pragma once

// Hands the tiles of a persistent kernel to its blocks. Every role in a block runs its own copy,
// and all see the same tiles in the same order. The blocks of a cluster get consecutive tiles.
struct TileScheduler {
  int tiles;

  // The tile that a block starts with is known before the kernel may read memory.
  __device__ static int first() { return blockIdx.x; }

  // Only each block's first `count` tiles.
  __device__ TileScheduler leading(int count) const { return {int(min(tiles, count * gridDim.x))}; }

  template <class Visit>
  __device__ void for_each(Visit visit) const {
    for (int index = first(); index < tiles; index += gridDim.x) visit(index);
  }
};
