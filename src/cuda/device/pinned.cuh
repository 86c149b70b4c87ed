#pragma once

#include "cuda/device/types.cuh"

// Makes a value opaque. To save a register, the compiler would otherwise recompute it in every
// round of a main loop.
template <class T>
__device__ T pinned(T value) {
  if constexpr (sizeof(T) == 8) {
    asm volatile("" : "+l"(value));
  } else if constexpr (kSame<T, float>) {
    asm volatile("" : "+f"(value));
  } else {
    asm volatile("" : "+r"(value));
  }
  return value;
}
