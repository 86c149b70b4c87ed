// Deterministic reductions within a block. They work on any Partial: a struct of 32-bit words
// with `merge(Partial)`.
#pragma once

#include "cuda/device/types.cuh"

constexpr int kWarpLanes = 32;

template <class Real>
__device__ Real negative_infinity() {
  return __uint_as_float(0xFF800000);
}

template <class Real>
struct Sum {
  Real value;
  __device__ void merge(Sum other) { value += other.value; }
};

template <class Real>
struct Maximum {
  Real value;
  __device__ void merge(Maximum other) { value = max(value, other.value); }
};

// `shuffle` moves one word between the lanes of a warp.
template <class Partial, class Shuffle>
__device__ Partial shuffle_words(Partial partial, Shuffle shuffle) {
  u32 words[sizeof(Partial) / 4];
  memcpy(words, &partial, sizeof partial);
#pragma unroll
  for (u32& word : words) word = shuffle(word);
  memcpy(&partial, words, sizeof partial);
  return partial;
}

template <class Partial>
__device__ Partial shuffle_down(Partial partial, int distance) {
  return shuffle_words(partial, [=](u32 word) { return __shfl_down_sync(~0U, word, distance); });
}

// Merges the threads of a warp that are `lanes` apart into the first of them.
template <class Partial, int kCount>
__device__ void reduce_warp(Partial (&partials)[kCount], int lanes) {
  const bool power_of_two = (lanes & (lanes - 1)) == 0;
  for (int distance = lanes; distance < kWarpLanes; distance *= 2) {
    const bool has_partner = power_of_two || threadIdx.x % kWarpLanes + distance < kWarpLanes;
#pragma unroll
    for (Partial& partial : partials) {
      const Partial other = shuffle_down(partial, distance);
      if (has_partner) partial.merge(other);
    }
  }
}

// Merges column `column` of a row-major table.
template <class Partial>
__device__ Partial reduce_column(const Partial* table, int rows, int columns, int column) {
  Partial total = table[column];
#pragma unroll 4
  for (int row = 1; row < rows; ++row) total.merge(table[row * columns + column]);
  return total;
}

// Merges those of a block's first `threads` threads that are `lanes` apart, a power of two, and
// gives each of them the result. All threads call it, the others with an empty Partial. `scratch`
// has min(lanes, 32) entries for each warp, and is free after the next barrier.
template <class Partial>
__device__ Partial reduce_lanes(Partial partial, int lanes, int threads, Partial* scratch) {
  const int row_threads = max(lanes, kWarpLanes);
  const int row_shift = __ffs(row_threads) - 1;
  const int rows = (threads + row_threads - 1) >> row_shift;
  const int row = threadIdx.x >> row_shift;
  const int column = threadIdx.x & (row_threads - 1);
  if (row < rows) {
    Partial partials[1] = {partial};
    reduce_warp(partials, lanes);
    if (column < lanes) scratch[row * lanes + column] = partials[0];
  }
  __syncthreads();
  return row < rows ? reduce_column(scratch, rows, lanes, column & (lanes - 1)) : partial;
}
