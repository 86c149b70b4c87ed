// Flags in global memory, by which blocks on Hopper order their accesses, TMA's
// included.
#pragma once

// Whoever sees the value also sees what this thread has written, and its finished copies.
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

// Later copies then see what this thread has seen.
__device__ inline void order_copies() { asm volatile("fence.proxy.async.global;" ::: "memory"); }
