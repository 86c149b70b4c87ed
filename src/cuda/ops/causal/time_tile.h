// The host's side of time_cursor.cuh.
#pragma once

#include "cuda/ops/causal/launch.h"

namespace glassdnn::cuda::causal {

struct TimeTile {
  // A tile of `slots` vectors, each of `vector` positions.
  TimeTile(const CausalConvolution& problem, int vector, int slots);

  // Widens the gaps, so that each sequence starts at a multiple of `vectors` in the line.
  void start_sequences_on(int vectors);

  // Cuts each channel's line into parts of about `tiles_per_part`. They are shorter if there would
  // be fewer than `least_teams` in all channels together.
  TimeWalk walk(const CausalConvolution& problem, int tiles_per_part, int64_t least_teams) const;
  KernelSpec kernel(const std::string& name, const CausalConvolution& problem) const;

  int vector;
  int behind, owned, gap;  // In vectors. `owned` is not positive if the halos take the whole tile.
  int granule = 1;         // Of a gap and of a sequence, in vectors.
  bool is_aligned;
};

}  // namespace glassdnn::cuda::causal
