// Barriers between Hopper's producer and consumer warps.
#pragma once

#include "cuda/device/types.cuh"
#include "cuda/device/warpgroup.h"

using glassdnn::cuda::kSwizzleBytes, glassdnn::cuda::kWarpgroupThreads,
    glassdnn::cuda::kWarpgroupWarps;

// The same in all lanes, in a way that lets the compiler keep it in a uniform register.
__device__ inline int warp_index() { return __shfl_sync(~0u, threadIdx.x / 32, 0); }

// True in one lane of a converged warp.
__device__ inline bool elect_lane() {
  int elected;
  asm volatile("{ .reg .pred one; elect.sync _|one, ~0; selp.b32 %0, 1, 0, one; }" : "=r"(elected));
  return elected;
}

// Named barrier 0 is __syncthreads().
__device__ inline void sync_warpgroup(int warpgroup) {
  asm volatile("bar.sync %0, %1;" ::"r"(warpgroup + 1), "n"(kWarpgroupThreads) : "memory");
}

// setmaxnreg moves registers from the producer to the consumers. The defaults suit two consumers.
template <int kRegisters = 40>
__device__ void take_producer_registers() {
  asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(kRegisters));
}
template <int kRegisters = 232>
__device__ void take_consumer_registers() {
  asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(kRegisters));
}

// Orders this thread's writes to shared memory before reads by wgmma or TMA. Call it
// before the barrier that hands the data over.
__device__ inline void publish_shared_writes() {
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

// The start of dynamic shared memory, rounded up for TMA.
__device__ inline u32 aligned_shared_memory() {
  extern __shared__ char dynamic_shared[];
  return (shared_address(dynamic_shared) + kSwizzleBytes - 1) & ~u32(kSwizzleBytes - 1);
}

// An mbarrier in shared memory.
struct Barrier {
  static constexpr int kBytes = 8;
  u32 address;

  __device__ void initialize(int arrivals) const {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(address), "r"(arrivals));
  }
  __device__ void arrive() const {
    asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(address) : "memory");
  }
  // One arrival per warp, at this barrier in each of the cluster's kBlocks blocks. The other lanes'
  // loads and stores are ordered before it only by a __syncwarp() or a barrier. It is predicated
  // because a branch would keep the state of surrounding loops out of the uniform registers.
  template <int kBlocks = 1>
  __device__ void arrive_once_per_warp() const {
    const u32 lane = threadIdx.x % 32;
    if constexpr (kBlocks == 1) {
      asm volatile(
          "{ .reg .pred first; setp.eq.u32 first, %1, 0;\n"
          "@first mbarrier.arrive.shared::cta.b64 _, [%0]; }" ::"r"(address),
          "r"(lane)
          : "memory");
    } else {
      asm volatile(
          "{ .reg .pred has_block; .reg .b32 remote; setp.lt.u32 has_block, %1, %2;\n"
          "@has_block mapa.shared::cluster.u32 remote, %0, %1;\n"
          "@has_block mbarrier.arrive.shared::cluster.b64 _, [remote]; }" ::"r"(address),
          "r"(lane), "n"(kBlocks)
          : "memory");
    }
  }
  // The phase then also waits for `bytes` from TMA.
  __device__ void arrive_expecting(int bytes) const {
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(address), "r"(bytes)
                 : "memory");
  }
  // Waits for the phase of this parity to complete. On a new barrier, parity 1 passes at once.
  __device__ void wait(int parity) const {
    asm volatile(
        "{ .reg .pred done;\n"
        "again: mbarrier.try_wait.parity.shared::cta.b64 done, [%0], %1;\n"
        "@!done bra again; }" ::"r"(address),
        "r"(parity)
        : "memory");
  }
};

// Makes the barriers that one thread initialized visible to TMA, and to all threads of
// the cluster's kBlocks blocks.
template <int kBlocks = 1>
__device__ void publish_barriers() {
  publish_shared_writes();
  if constexpr (kBlocks > 1) {
    asm volatile(
        "fence.mbarrier_init.release.cluster;\n"
        "barrier.cluster.arrive.relaxed.aligned;\n"
        "barrier.cluster.wait.aligned;" ::
            : "memory");
  }
  __syncthreads();
}

// The target of a TMA load: this address and barrier in each of the cluster's kBlocks blocks. With
// kBlocks == 0, the load is only an L2 prefetch.
template <int kBlocks>
struct Destination {
  u32 address;
  Barrier full;
  bool streams = false;

  // The same, for data that should be the first to leave L2.
  __device__ Destination streaming() const { return {address, full, true}; }
};

// Stands in for a Pipeline, to turn a producer's first loads into L2 prefetches. Those are safe
// before wait_for_prior_kernels(), because a later write updates L2 too.
struct L2Prefetch {
  __device__ void begin_filling(int = 0) const {}
  __device__ void advance() const {}
  template <int kBlocks = 1>
  __device__ Destination<0> at(int) const {
    return {};
  }
};

// One thread's position in a pipeline of stages. Each stage has two barriers:
//   full   the producer arrives, and TMA counts down the bytes; consumers wait
//   empty  each consuming warp arrives when its wgmmas have read the stage; the producer waits
template <int kStages, int kStageBytes>
class Pipeline {
 public:
  static constexpr int kDataBytes = kStages * kStageBytes;
  static constexpr int kBarrierBytes = kStages * 2 * Barrier::kBytes;

  __device__ Pipeline(u32 data, u32 barriers) : data_(data), barriers_(barriers) {}

  __device__ void initialize(int consumer_warps, int producers = 1) const {
    for (int stage = 0; stage < kStages; ++stage) {
      barrier(stage, 0).initialize(producers);
      barrier(stage, 1).initialize(consumer_warps);
    }
  }

  __device__ u32 data() const { return data_ + stage_ * kStageBytes; }
  template <int kBlocks = 1>
  __device__ Destination<kBlocks> at(int offset) const {
    return {data() + offset, full()};
  }
  __device__ Barrier full() const { return barrier(stage_, 0); }
  __device__ Barrier empty() const { return barrier(stage_, 1); }

  // The producer waits for the stage to be free, and announces the bytes that it will copy there.
  __device__ void begin_filling(int bytes = kStageBytes) const {
    wait_until_empty();
    full().arrive_expecting(bytes);
  }
  __device__ void wait_until_empty() const { empty().wait(parity_ ^ 1); }
  __device__ void wait_until_full() const { full().wait(parity_); }

  __device__ void advance() {
    if (++stage_ < kStages) return;
    stage_ = 0;
    parity_ ^= 1;
  }
  // The producer waits until every stage is released, because a block must not exit while another
  // may still arrive at its barriers.
  __device__ void drain() {
    for (int stage = 0; stage < kStages; ++stage, advance()) wait_until_empty();
  }
  // Skips stages that belong to another consumer.
  __device__ void skip(int stages) {
    const u32 ahead = stage_ + stages;
    stage_ = ahead % kStages;
    parity_ ^= ahead / kStages % 2;
  }

 private:
  __device__ Barrier barrier(int stage, int which) const {
    return {barriers_ + (2 * stage + which) * Barrier::kBytes};
  }

  u32 data_, barriers_;
  int stage_ = 0, parity_ = 0;
};

// Two warpgroups alternate at the tensor cores, so that one's epilogue overlaps the other's MMAs.
// The wait also keeps a warpgroup from getting more than one lap ahead in a shared pipeline, where
// phase parities would be ambiguous. Warpgroup 0 starts.
class PingPong {
 public:
  static constexpr int kBarrierBytes = 2 * Barrier::kBytes;

  __device__ explicit PingPong(u32 barriers) : barriers_(barriers) {}

  __device__ void initialize() const {
    for (int warpgroup = 0; warpgroup < 2; ++warpgroup) of(warpgroup).initialize(kWarpgroupWarps);
  }
  __device__ void take(int warpgroup) {
    parity_ ^= 1;
    of(warpgroup).wait(parity_ ^ warpgroup);
  }
  __device__ void pass_on(int warpgroup) const { of(warpgroup ^ 1).arrive_once_per_warp(); }

 private:
  __device__ Barrier of(int warpgroup) const { return {barriers_ + warpgroup * Barrier::kBytes}; }

  u32 barriers_;
  int parity_ = 0;
};

// Ping-pong for any number of warpgroups and short turns, through named barriers 1 to kWarpgroups.
// All warpgroups must take the same number of turns.
template <int kWarpgroups>
class Rotation {
 public:
  __device__ explicit Rotation(int warpgroup)
      : own_(warpgroup + 1), next_(own_ == kWarpgroups ? 1 : own_ + 1) {
    if (next_ == 1) pass_on();
  }
  __device__ void take() const {
    asm volatile("bar.sync %0, %1;" ::"r"(own_), "n"(2 * kWarpgroupThreads) : "memory");
  }
  __device__ void pass_on() const {
    asm volatile("bar.arrive %0, %1;" ::"r"(next_), "n"(2 * kWarpgroupThreads) : "memory");
  }

 private:
  int own_, next_;
};
