// How the tuned batch norm kernel divides its work. docs/kernels/batch-norm.md explains the terms.
#pragma once

#include <algorithm>
#include <span>

#include "base/math.h"
#include "plan/engine.h"
#include "problem/batch_norm.h"

namespace glassdnn::cuda::batch_norm {

constexpr int kLineBytes = 128;  // Of the L2 cache.

// The tensors as matrices of vectors. A slice is `width` columns, and holds its channels whole.
struct Slicing {
  bool channels_last = false;  // Otherwise a slice is one channel.
  int vector_size = 1;         // Elements.
  int64_t rows = 0;
  int64_t row_vectors = 0;
  int64_t width = 0;

  int64_t slices() const { return ceil_div(row_vectors, width); }
  int64_t slice_vectors() const { return rows * width; }
  int slice_channels() const { return channels_last ? static_cast<int>(width) * vector_size : 1; }
};

struct Schedule {
  Slicing slicing;
  int threads = 0;  // Of a block.
  int teams = 0;
  int members = 0;  // Blocks in a team.
  int batch = 0;    // Steps whose loads are in flight together.
  int shared_bytes = 0;
  // As in TeamParameters.
  int cached_steps = 0;
  int prefetched_steps = 0;
  int stagger_cycles = 0;
  bool evicts_inputs = false;
  bool evicts_results = false;

  // Whether a block takes whole rows of a slice. That leaves some threads idle, but each thread
  // stays in one column and needs no division.
  bool whole_rows() const {
    return slicing.channels_last || threads % slicing.width <= threads / 16;
  }
  // What a block takes in one step.
  int block_vectors() const {
    return whole_rows() ? threads - static_cast<int>(threads % slicing.width) : threads;
  }
  int team_vectors() const { return members * block_vectors(); }
  int steps() const { return static_cast<int>(ceil_div(slicing.slice_vectors(), team_vectors())); }
  // The steps that stay neither in shared memory nor in registers.
  int reread_steps() const { return std::max(steps() - batch - cached_steps, 0); }
};

// The schedule of least predicted time. Except in inference, all its blocks are resident at once.
Schedule choose_schedule(const BatchNorm& problem, std::span<const Slicing> slicings,
                         const DeviceDescription& device);

}  // namespace glassdnn::cuda::batch_norm
