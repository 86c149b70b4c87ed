// Loads, stores and barriers for communication between the blocks of one launch.
#pragma once

#include "cuda/device/types.cuh"

// A relaxed store and load, which go to L2. Both are predicated, so they never become branches.
__device__ inline void post_if(bool wanted, void* address, u32 word) {
  asm volatile(
      "{ .reg .pred wanted; setp.ne.b32 wanted, %2, 0;\n"
      "@wanted st.relaxed.gpu.global.b32 [%0], %1; }" ::"l"(address),
      "r"(word), "r"(int(wanted))
      : "memory");
}
// Keeps `words` unless `wanted`.
__device__ inline void poll_if(bool wanted, uint4& words, const void* address) {
  asm volatile(
      "{ .reg .pred wanted; setp.ne.b32 wanted, %5, 0;\n"
      "@wanted ld.relaxed.gpu.global.v4.b32 {%0, %1, %2, %3}, [%4]; }"
      : "+r"(words.x), "+r"(words.y), "+r"(words.z), "+r"(words.w)
      : "l"(address), "r"(int(wanted))
      : "memory");
}

// Release and acquire: whoever loads the word also sees what its writer had stored or seen before.
__device__ inline void store_releasing(u32* address, u32 word) {
  asm volatile("st.release.gpu.global.b32 [%0], %1;" ::"l"(address), "r"(word) : "memory");
}
__device__ inline u32 load_acquiring(const u32* address) {
  u32 word;
  asm volatile("ld.acquire.gpu.global.b32 %0, [%1];" : "=r"(word) : "l"(address) : "memory");
  return word;
}

__device__ inline void fence_device() { asm volatile("fence.acq_rel.gpu;" ::: "memory"); }

// The rest is for Hopper and later.

// The same shared-memory address in the cluster's block `rank`.
__device__ inline u32 address_in(int rank, u32 address) {
  asm("mapa.shared::cluster.u32 %0, %0, %1;" : "+r"(address) : "r"(rank));
  return address;
}

__device__ inline u32 load_from(int rank, u32 address) {
  u32 word;
  asm volatile("ld.shared::cluster.b32 %0, [%1];"
               : "=r"(word)
               : "r"(address_in(rank, address))
               : "memory");
  return word;
}

// st.async to another block of the cluster, which counts the bytes at that block's mbarrier.
__device__ inline void store_counted(u32 address, uint4 words, u32 barrier) {
  asm volatile(
      "st.async.shared::cluster.mbarrier::complete_tx::bytes.v4.b32 [%0], {%2, %3, %4, %5}, "
      "[%1];" ::"r"(address),
      "r"(barrier), "r"(words.x), "r"(words.y), "r"(words.z), "r"(words.w)
      : "memory");
}
__device__ inline void store_counted(u32 address, float2 values, u32 barrier) {
  asm volatile(
      "st.async.shared::cluster.mbarrier::complete_tx::bytes.v2.f32 [%0], {%2, %3}, [%1];" ::"r"(
          address),
      "r"(barrier), "f"(values.x), "f"(values.y)
      : "memory");
}

__device__ inline void sync_cluster_memory() {
  asm volatile("barrier.cluster.arrive.aligned; barrier.cluster.wait.aligned;" ::: "memory");
}
// A cluster barrier that orders no memory accesses.
__device__ inline void meet_cluster() {
  asm volatile("barrier.cluster.arrive.relaxed.aligned; barrier.cluster.wait.aligned;" ::
                   : "memory");
}
