// Flags in global memory that order the accesses of different blocks on Hopper, including TMA's.
#pragma once

// A release store: a reader of the value also sees this thread's writes and finished TMA stores.
__device__ inline void set_flag(int* flag, int value) {
  asm volatile("fence.proxy.async.global; st.release.gpu.global.b32 [%0], %1;" ::"l"(flag),
               "r"(value)
               : "memory");
}

__device__ inline int read_flag(const int* flag) {
  int value;
  asm volatile("ld.acquire.gpu.global.b32 %0, [%1];" : "=r"(value) : "l"(flag) : "memory");
  return value;
}

// A proxy fence: later TMA copies see the global writes that this thread has seen.
__device__ inline void order_copies() { asm volatile("fence.proxy.async.global;" ::: "memory"); }
