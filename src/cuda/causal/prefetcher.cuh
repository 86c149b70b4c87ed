// Keeps a thread's next STAGES vectors of each input in flight, in shared memory and not in
// registers. A thread that reads only what it copied itself needs no barrier.
#pragma once

#include "cuda/causal/values.cuh"
#include "cuda/device/mma.cuh"

// `Source` has fetch(input, slot), which starts one copy, and advance().
template <class Source, int kThreads = kStreamThreads>
class Prefetcher {
 public:
  // `place` is this thread's in a stage. The two halves of a sector should have neighbouring ones.
  __device__ Prefetcher(const Source& source, int steps, u32 place = threadIdx.x)
      : source_(source), unfetched_(steps), place_(place) {
#pragma unroll 1
    for (int stage = 0; stage < STAGES - 1; ++stage) fetch(stage);
  }

  // Calls take(input, slot) for each input of the next step.
  template <class Take>
  __device__ void take_next(Take take) {
    fetch((stage_ + STAGES - 1) % STAGES);  // The one that the last step read.
    wait_for_copies<STAGES - 1>();
#pragma unroll
    for (int input = 0; input < kInputs; ++input) take(input, slot(stage_, input));
    stage_ = (stage_ + 1) % STAGES;
  }

  __device__ void next(Values (&inputs)[kInputs]) {
    take_next([&](int input, const Packed* from) { inputs[input] = unpack(*from); });
  }

 private:
  __device__ Packed* slot(u32 stage, int input) const {
    __shared__ Packed ring[STAGES][kInputs][kThreads];
    return &ring[stage][input][place_];
  }

  // Past the end the groups are empty, so that the same wait serves every step.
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
  u32 place_, stage_ = 0;
};

__device__ inline void copy_or_clear(bool exists, Packed* slot, const T* from) {
  if (exists) {
    start_staging(slot, Packed::at(from, 0));
  } else {
    *slot = {};
  }
}
