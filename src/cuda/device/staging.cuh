// Staging vectors in shared memory. cp.async needs no registers, so a whole tile can be in flight.
#pragma once

#include "cuda/device/types.cuh"

template <class Unit>
__device__ void start_staging(Unit* shared, const Unit* global) {
#if __CUDA_ARCH__ >= 800
  if constexpr (sizeof(Unit) == 16) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(shared_address(shared)),
                 "l"(global)
                 : "memory");
  } else if constexpr (sizeof(Unit) >= 4) {
    asm volatile("cp.async.ca.shared.global [%0], [%1], %2;" ::"r"(shared_address(shared)),
                 "l"(global), "n"(sizeof(Unit))
                 : "memory");
  } else {
    *shared = *global;
  }
#else
  *shared = *global;
#endif
}

// Waits for this thread's copies. Other threads may read them after a barrier.
__device__ inline void finish_staging() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_all;" ::: "memory");
#endif
}

// Loads 16 bytes, and prefetches the rest of their 128-byte line into L2. Unless
// `wanted`, it returns zeros.
template <class Unit>
__device__ Unit load_with_line(bool wanted, const Unit* global) {
  static_assert(sizeof(Unit) == 16);
  Unit unit{};
#if __CUDA_ARCH__ >= 800
  asm volatile(
      "{ .reg .pred wanted; setp.ne.b32 wanted, %5, 0;\n"
      "@wanted ld.global.L1::no_allocate.L2::128B.v4.b32 {%0, %1, %2, %3}, [%4]; }"
      : "+r"(unit.words[0]), "+r"(unit.words[1]), "+r"(unit.words[2]), "+r"(unit.words[3])
      : "l"(global), "r"(int(wanted)));
#else
  if (wanted) unit = *global;
#endif
  return unit;
}

// Stores 16 bytes in one access. The compiler splits a plain store of words that it has permuted.
template <class Unit>
__device__ void store_whole(bool wanted, Unit* global, Unit unit) {
  static_assert(sizeof(Unit) == 16);
  asm volatile(
      "{ .reg .pred wanted; setp.ne.b32 wanted, %5, 0;\n"
      "@wanted st.global.v4.b32 [%4], {%0, %1, %2, %3}; }" ::"r"(unit.words[0]),
      "r"(unit.words[1]), "r"(unit.words[2]), "r"(unit.words[3]), "l"(global), "r"(int(wanted))
      : "memory");
}

// One element, or up to 16 bytes of them that move in one access. Pairs of 16-bit elements share a
// word.
template <class T, int kCount>
struct alignas(sizeof(T) * kCount) StagedVector {
  static constexpr bool kPaired = sizeof(T) == 2 && kCount > 1;
  __device__ static auto word_type() {
    if constexpr (kPaired) {
      return u32{};
    } else {
      return T{};
    }
  }
  decltype(word_type()) words[kPaired ? kCount / 2 : kCount];

  __device__ Wide<T> operator[](int i) const {
    if constexpr (kPaired) {
      const float2 pair = widen_pair<T>(words[i / 2]);
      return i % 2 == 0 ? pair.x : pair.y;
    } else {
      return widen(words[i]);
    }
  }

  __device__ static StagedVector of(const Wide<T> (&values)[kCount]) {
    StagedVector vector;
#pragma unroll
    for (int i = 0; i < sizeof vector.words / sizeof vector.words[0]; ++i) {
      if constexpr (kPaired) {
        vector.words[i] = narrow_pair<T>(values[2 * i], values[2 * i + 1]);
      } else {
        vector.words[i] = narrow<T>(values[i]);
      }
    }
    return vector;
  }

  __device__ static StagedVector* at(const void* tensor, i64 element) {
    return reinterpret_cast<StagedVector*>(static_cast<T*>(const_cast<void*>(tensor)) + element);
  }
};
