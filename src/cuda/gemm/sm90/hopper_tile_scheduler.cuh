#pragma once

#include "cuda/device/pipeline.cuh"
#include "cuda/device/remote.cuh"
#include "cuda/device/tile_counters.h"

__device__ u32 tile_counters[glassdnn::cuda::kTileCounters];

// Who asks the TileScheduler for tiles.
enum TileReader {
  kWholeWarp,
  kOneLane,
  // The producer that runs furthest ahead. The next tile is claimed when it starts on one: early
  // enough to hide the claim's latency, and too late for a block to hoard tiles.
  kPacingLane,
};

// Hands the tiles of a persistent kernel to its blocks, as they become free. A block starts with
// the tile of its own number. One thread of each cluster claims the later ones from a counter, and
// passes them to the other roles through a queue. The blocks of a cluster get consecutive tiles.
//
// Without a counter, a block takes every gridDim.x-th tile. The results are the same.
template <int kCluster>
class TileScheduler {
  static constexpr int kDepth = 4;
  using Queue = Pipeline<kDepth, sizeof(int)>;

 public:
  static constexpr int kSharedBytes = Barrier::kBytes + Queue::kBarrierBytes + Queue::kDataBytes;

  __device__ TileScheduler(u32 shared, int tiles, int counter)
      : request_{shared},
        queue_(shared + Barrier::kBytes + Queue::kBarrierBytes, shared + Barrier::kBytes),
        tiles_(tiles),
        counter_(counter) {}

  // `readers` is the number of warps in a block that call for_each().
  __device__ void initialize(int readers) const {
    request_.initialize(1);
    queue_.initialize(kCluster * readers);
  }

  // The first `count` tiles that the block would get without a counter. They are known before the
  // kernel may read memory, and some block will need them soon.
  template <class Visit>
  __device__ void preview(int count, Visit visit) const {
    const int end = min(tiles_, count * gridDim.x);
    for (int index = blockIdx.x; index < end; index += gridDim.x) visit(index);
  }

  // The pacing lane calls it after wait_for_prior_kernels(), which thus precedes every claim.
  template <TileReader kReader, class Visit>
  __device__ void for_each(Visit visit) {
    for (int index = blockIdx.x; index < tiles_; queue_.advance()) {
      if (kReader == kPacingLane && rank() == 0) request_.arrive();
      visit(index);
      queue_.wait_until_full();
      // Only the lane that releases the entry reads it. The shuffle also lets the compiler keep the
      // tile in uniform registers.
      const bool reads = kReader != kWholeWarp || threadIdx.x % 32 == 0;
      index = read(reads) + rank();
      if constexpr (kReader == kWholeWarp) index = __shfl_sync(~0u, index, 0);
      release(reads && index < tiles_);
    }
  }

  // The role of one more lane in each block.
  __device__ void serve() {
    if (rank() != 0) return;
    for (int index = blockIdx.x, parity = 0; index < tiles_; parity ^= 1) {
      request_.wait(parity);
      // Each tile brings one claim, so the launch's last one wraps the counter to 0.
      index = gridDim.x + (counter_ < 0 ? index
                                        : kCluster * atomicInc(&tile_counters[counter_],
                                                               tiles_ / kCluster - 1));
      publish(index);
    }
    // The other block must be done with our barriers. Nobody releases the last entry.
    for (int entry = 1; kCluster > 1 && entry < kDepth; ++entry, queue_.advance()) {
      queue_.wait_until_empty();
    }
  }

 private:
  __device__ static int rank() { return blockIdx.x % kCluster; }

  __device__ void publish(int index) {
    queue_.wait_until_empty();
    asm volatile("st.shared.b32 [%0], %1;" ::"r"(queue_.data()), "r"(index) : "memory");
    queue_.full().arrive();
#pragma unroll
    for (int other = 1; other < kCluster; ++other) {
      asm volatile(
          "mbarrier.arrive.expect_tx.shared::cluster.b64 _, [%0], 4;\n"
          "st.async.shared::cluster.mbarrier::complete_tx::bytes.b32 [%1], %2, [%0];" ::"r"(
              address_in(other, queue_.full().address)),
          "r"(address_in(other, queue_.data())), "r"(index)
          : "memory");
    }
    queue_.advance();
  }

  // These two are predicated for the reason that Barrier::arrive_once_per_warp() gives.
  __device__ int read(bool wanted) const {
    int index = 0;
    asm volatile("{ .reg .pred wanted; setp.ne.b32 wanted, %2, 0; @wanted ld.shared.b32 %0, [%1]; }"
                 : "+r"(index)
                 : "r"(queue_.data()), "r"(int(wanted))
                 : "memory");
    return index;
  }
  __device__ void release(bool wanted) const {
    const u32 own = queue_.empty().address;
    if constexpr (kCluster == 1) {
      asm volatile(
          "{ .reg .pred wanted; setp.ne.b32 wanted, %1, 0;\n"
          "@wanted mbarrier.arrive.shared::cta.b64 _, [%0]; }" ::"r"(own),
          "r"(int(wanted))
          : "memory");
    } else {
      asm volatile(
          "{ .reg .pred wanted; setp.ne.b32 wanted, %1, 0;\n"
          "@wanted mbarrier.arrive.shared::cluster.b64 _, [%0]; }" ::"r"(address_in(0, own)),
          "r"(int(wanted))
          : "memory");
    }
  }

  Barrier request_;
  Queue queue_;
  int tiles_, counter_;
};
