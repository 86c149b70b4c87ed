// Row reductions: a team of threads merges its members' Partials, always in the same order, and
// every member gets the result. A Partial is a struct of 32-bit words with `merge(Partial)`.
#pragma once

#include "cuda/device/reduce.cuh"
#include "cuda/device/team_shape.h"
#if __CUDA_ARCH__ >= 900
#include "cuda/device/pipeline.cuh"
#endif

template <class Partial>
__device__ Partial shuffle_xor(Partial partial, int distance) {
  return shuffle_words(partial, [=](u32 word) { return __shfl_xor_sync(~0U, word, distance); });
}

// A team is the threads whose numbers differ only in the bits from `spacing` up to `span()`. All
// threads of the block take part in every merge, those without work with an empty Partial.
struct Team : glassdnn::cuda::TeamShape {
  __device__ int span() const { return spacing * size; }
  __device__ int rank() const { return threadIdx.x >> shift_of(spacing) & (size - 1); }
  // This team's index in the grid, if it is in block `block`.
  __device__ i64 number(i64 block) const {
    const int within = (threadIdx.x >> shift_of(span())) * spacing + (threadIdx.x & (spacing - 1));
    return block * (blockDim.x >> shift_of(size)) + within;
  }
  // How many of `items`, assigned round-robin, this member gets.
  __device__ int share_of(int items) const { return (items - rank() + size - 1) >> shift_of(size); }

  template <class Partial>
  __device__ Partial merge_in_warp(Partial partial) const {
#pragma unroll
    for (int distance = 1; distance < kWarpLanes; distance *= 2) {
      if (distance >= spacing && distance < span()) partial.merge(shuffle_xor(partial, distance));
    }
    return partial;
  }

  template <int kMostThreads, class Partial>
  __device__ Partial merge(Partial partial) const {
    if (size == 1) return partial;
    partial = merge_in_warp(partial);
    if (span() <= kWarpLanes) return partial;

    __shared__ Partial table[kMostThreads];
    table[threadIdx.x] = partial;
    __syncthreads();
    const int columns = max(spacing, kWarpLanes);
    partial = reduce_column(table + (threadIdx.x & -span()), span() >> shift_of(columns), columns,
                            threadIdx.x & (spacing - 1));
    __syncthreads();  // The table is free for the next merge.
    return partial;
  }

 private:
  __device__ static int shift_of(int power_of_two) { return 31 - __clz(power_of_two); }
};

// Calls take(row, total) once for each row of the table. Partial also has `empty()`.
template <class Partial, class Take>
__device__ void merge_pieces(const Partial* entries, glassdnn::cuda::PieceTable table, Take take) {
  const Team team{{1, table.team_size}};
  const i64 row = team.number(blockIdx.x);
  const int pieces = row < table.rows ? table.pieces : 0;
  Partial total = Partial::empty();
#pragma unroll 4
  for (int piece = team.rank(); piece < pieces; piece += team.size) {
    total.merge(entries[row * pieces + piece]);
  }
  total = team.merge<glassdnn::cuda::kPieceMergeThreads>(total);
  if (row < table.rows && team.rank() == 0) take(row, total);
}

#if __CUDA_ARCH__ >= 900
// Merges one Partial from each block of a cluster, once. It lives in shared memory. Each block
// writes into every block's inbox, and waits only for its own to fill. So no block reads remote
// memory, and none exits while a write to it is in flight.
template <class Partial>
class ClusterExchange {
 public:
  // All threads call this early, so that the cluster barrier has completed by the time of merge().
  __device__ void open(int blocks) {
    if (threadIdx.x == 0) {
      filled().initialize(1);
      filled().arrive_expecting(blocks * sizeof(Partial));
      asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
    }
    __syncthreads();
    asm volatile("barrier.cluster.arrive.relaxed;" ::: "memory");
  }

  __device__ Partial merge(Partial partial, int block, int blocks) {
    asm volatile("barrier.cluster.wait;" ::: "memory");
    if (threadIdx.x < blocks) {
      u32 words[sizeof(Partial) / 4];
      memcpy(words, &partial, sizeof partial);
#pragma unroll
      for (int i = 0; i < sizeof(Partial) / 4; ++i) {
        asm volatile(
            "{ .reg .b32 slot, filled;\n"
            "mapa.shared::cluster.u32 slot, %0, %3; mapa.shared::cluster.u32 filled, %1, %3;\n"
            "st.async.shared::cluster.mbarrier::complete_tx::bytes.b32 [slot], %2, [filled]; }"
            :
            : "r"(shared_address(inbox_ + block) + 4 * i), "r"(filled().address), "r"(words[i]),
              "r"(threadIdx.x)
            : "memory");
      }
    }
    filled().wait(0);
    return reduce_column(inbox_, blocks, 1, 0);
  }

 private:
  __device__ Barrier filled() const { return {shared_address(&barrier_)}; }

  u64 barrier_;
  Partial inbox_[glassdnn::cuda::kMostClusterBlocks];
};
#endif
