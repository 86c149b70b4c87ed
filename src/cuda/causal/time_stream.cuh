// The main loop of the engines that prefetch along time. The Team of time_pass.cuh also has:
//
//   kSlots, slot()    Its threads, and this one's place in the tile.
//   kBlockThreads     Those of all the block's teams.
//   any(condition)    A vote, which also lets the threads see each other's stores.
#pragma once

#include "cuda/causal/prefetcher.cuh"
#include "cuda/causal/time_cursor.cuh"
#include "cuda/causal/time_pass.cuh"
#include "cuda/device/launch_order.cuh"

struct Source : TimeCursor {
  __device__ void fetch(int index, Packed* slot) const {
    if constexpr (ALIGNED) {
      copy_or_clear(exists(), slot, input(index));
    } else if (extent().is_one_access(input(index))) {
      start_staging(slot, Packed::at(input(index), 0));
    } else {
      *slot = load(index);
    }
  }
};

template <class Team>
__device__ void stream_part(const Operands& p, const TimeWalk& walk) {
  const u32 team = blockIdx.x * (Team::kBlockThreads / Team::kSlots) + threadIdx.x / Team::kSlots;
  const u32 channel = team / walk.parts, part = team % walk.parts;
  const int tiles = tiles_of_part(walk, part);
  TimeCursor cursor(p, walk, channel, part, Team::slot());
  wait_for_prior_kernels();
  if (channel >= p.channels) return;

  const u32 place = threadIdx.x / Team::kSlots * Team::kSlots + Team::slot();
  Prefetcher<Source, Team::kBlockThreads> prefetcher({cursor}, tiles, place);
  const ParameterOffsets offsets(p, channel);
  Pass<Team> pass(p, offsets);
#pragma unroll 1
  for (int tile = 0; tile < tiles; ++tile, cursor.advance()) {
    Values inputs[kInputs], outputs[kOutputs];
    prefetcher.next(inputs);
    pass.run(inputs, outputs);
    if (is_owned(Team::slot())) cursor.store(outputs);
  }
  if constexpr (BACKWARD) pass.save(partial_row(p, part), offsets);
  if (Team::any(pass.needs_repair())) {
    repair(p, channel, part, span_of(p, walk, channel, part), Team::slot(), Team::kSlots);
  }
}
