// How the stages of overlapped layers follow each other. See persistent_shape.h.
//
// All stages assign cells to threads alike, so a warp needs only what the same warp of the previous
// stage has stored. A stage never waits for a later one, since every step has a row of its own in
// memory.
#pragma once

#include "cuda/device/remote.cuh"
#include "cuda/ops/rnn/persistent_config.cuh"

// All threads call this. A team that waits for another must know that the other has started, and
// the order in which blocks start is not promised. So teams take their jobs from an atomic counter.
__device__ inline Job take_job(const PersistentParameters& p) {
  if constexpr (!kShape.overlaps || kRoute == ExchangeRoute::kMailbox) {
    return {int(blockIdx.y), int(blockIdx.x / kMembers)};
  } else {
    constexpr int kOffset = kShape.job_offset();
    const u32 address = shared_base() + kOffset;
    if (threadIdx.x == 0 && Seat().member == 0) *shared_at<int>(address) = atomicAdd(p.counts, 1);
    int job_index;
    if constexpr (kRoute == ExchangeRoute::kCluster) {
      sync_cluster_memory();
      job_index = load_from(0, address);
    } else {
      __syncthreads();
      job_index = *shared_at<int>(address);
    }
    return {job_index / p.teams, job_index % p.teams};
  }
}

// One warp's side of the handover. One without cells waits for nothing.
class Handover {
 public:
  __device__ Handover(const PersistentParameters& p, Job job)
      : stage_words_(p.teams * kTeamWords),
        own_(p.counts + 1 + job.stage * stage_words_ + job.team * kTeamWords +
             Seat().member * kPersistentWarps + threadIdx.x / 32),
        period_mask_(p.handover_period - 1),
        known_(job.stage > 0 && has_cells_ ? 0 : kAll) {}

  // Returns when the stage before has stored this round, or its last.
  __device__ void await(u32 round) {
    if constexpr (kShape.overlaps) {
      while (known_ <= round) known_ = load_acquiring(own_ - stage_words_);
    }
  }
  // The warp has stored all rounds before `round`, and is about to load `needed`. Publishing that
  // costs a fence, so it happens once per period.
  __device__ void pass(u32 round, u32 needed) {
    if (kShape.overlaps && (round & period_mask_) == 0 && has_cells_) announce(round);
    await(needed);
  }
  __device__ void finish() const {
    if (kShape.overlaps) announce(kAll);
  }

 private:
  static constexpr int kTeamWords = kMembers * kPersistentWarps;
  static constexpr u32 kAll = ~0u;

  __device__ void announce(u32 rounds) const {
    __syncwarp();
    if (threadIdx.x % 32 == 0) store_releasing(own_, rounds);
  }

  const bool has_cells_ = warp_has_cells();
  const int stage_words_;
  u32* const own_;
  const u32 period_mask_;
  u32 known_;
};
