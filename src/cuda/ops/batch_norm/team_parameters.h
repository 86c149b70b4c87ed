// Shared by host and device code. docs/kernels/batch-norm.md explains the terms.
#pragma once

#include "cuda/device/divisor.h"

namespace glassdnn::cuda::batch_norm {

// With this many threads on an SM, each has 128 registers.
constexpr int kTeamThreadsPerMultiprocessor = 512;
constexpr int kTeamMessageBytes = 16;

// The shared memory in front of the cache: a 12-byte partial result for each warp and channel, then
// a 16-byte transform for each channel.
GLASSDNN_SHARED constexpr int team_table_bytes(int threads, int slice_channels) {
  return (threads / 32 * 12 + 16) * slice_channels;
}

// The grid's x axis counts a team's members, and its y axis the teams.
struct TeamParameters {
  int channels;
  int slices;
  int row_vectors;
  Divisor width;  // Of a slice, in vectors.

  int block_vectors;     // In one step. Any threads beyond these only help to reduce.
  unsigned step_stride;  // In the tensor, where blocks take whole rows.
  // All threads of a team take `whole_steps` vectors of a slice, and the first `extra_vectors`
  // threads one more.
  int whole_steps;
  int extra_vectors;
  // The first batch starts at this step, 0 or less, so that the last one is full.
  int first_batch;
  int last_batch;
  int cached_steps;      // The first ones, kept in shared memory.
  int prefetched_steps;  // Of the next slice, while the team reduces this one.
  // Delays the second half of the teams, so that they stream while the first half reduces.
  int stagger_cycles;

  // What the L2 cache should evict first: inputs after their last use, and results.
  bool evicts_inputs;
  bool evicts_results;

  int owned_channels;  // How many of a slice's channels each of the first members reduces: 2^n.
  void* messages;
};

}  // namespace glassdnn::cuda::batch_norm
