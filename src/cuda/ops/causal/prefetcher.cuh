// Keeps a thread's next STAGES vectors of each input in flight, in shared memory and not in
// registers. A thread that reads only what it copied itself needs no barrier.
#pragma once

#include "cuda/device/mma.cuh"
#include "cuda/ops/causal/values.cuh"

// `Source` has fetch(input, slot), which starts one copy, and advance().
template <class Source>
class Prefetcher {
 public:
  __device__ Prefetcher(const Source& source, int steps) : source_(source), unfetched_(steps) {
#pragma unroll 1
    for (int stage = 0; stage < STAGES - 1; ++stage) fetch(stage);
  }

  __device__ void next(Values (&inputs)[kInputs]) {
    fetch((stage_ + STAGES - 1) % STAGES);  // The one that the last step read.
    wait_for_copies<STAGES - 1>();
#pragma unroll
    for (int input = 0; input < kInputs; ++input) inputs[input] = unpack(*slot(stage_, input));
    stage_ = (stage_ + 1) % STAGES;
  }

 private:
  __device__ Packed* slot(u32 stage, int input) const {
    __shared__ Packed stages[STAGES][kInputs][kStreamThreads];
    return &stages[stage][input][threadIdx.x];
  }

  // Past the end it commits empty groups, so that the same wait serves every step.
  __device__ void fetch(u32 stage) {
    if (unfetched_-- > 0) {
#pragma unroll
      for (int input = 0; input < kInputs; ++input) source_.fetch(input, slot(stage, input));
      source_.advance();
    }
    commit_copies();
  }

  Source source_;
  int unfetched_;
  u32 stage_ = 0;
};
