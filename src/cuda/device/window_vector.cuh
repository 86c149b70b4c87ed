// Predicated accesses for kernels whose threads read the same lines. Unlike PackedVector's own,
// they go through the L1 cache.
#pragma once

#include "cuda/device/packed_vector.cuh"
#include "cuda/device/strided_index.h"

#define IF_WANTED(instruction) "{ .reg .pred wanted; setp.ne.b32 wanted, " instruction "; }"

// kCount elements, or else copies of `fill`.
template <int kCount, class T>
__device__ __forceinline__ PackedVector<T, kCount> load_or(bool wanted, const T* from, float fill) {
  auto vector = PackedVector<T, kCount>::of([&](int) { return fill; });
  u32* w = vector.words;
  if constexpr (vector.kBytes == 16) {
    asm volatile(IF_WANTED("%5, 0; @wanted ld.global.v4.u32 {%0, %1, %2, %3}, [%4]")
                 : "+r"(w[0]), "+r"(w[1]), "+r"(w[2]), "+r"(w[3])
                 : "l"(from), "r"(int(wanted)));
  } else if constexpr (vector.kBytes == 8) {
    asm volatile(IF_WANTED("%3, 0; @wanted ld.global.v2.u32 {%0, %1}, [%2]")
                 : "+r"(w[0]), "+r"(w[1])
                 : "l"(from), "r"(int(wanted)));
  } else if constexpr (vector.kBytes == 4) {
    asm volatile(IF_WANTED("%2, 0; @wanted ld.global.u32 %0, [%1]")
                 : "+r"(w[0])
                 : "l"(from), "r"(int(wanted)));
  } else {
    asm volatile(IF_WANTED("%2, 0; @wanted ld.global.u16 %0, [%1]")
                 : "+r"(w[0])
                 : "l"(from), "r"(int(wanted)));
  }
  return vector;
}

// Element i becomes alpha * value(i) + beta * itself.
template <int kCount, bool kAccumulates, class T, class Value>
__device__ __forceinline__ void blend_if(bool wanted, T* to, glassdnn::cuda::Blend blend,
                                         Value value) {
  PackedVector<T, kCount> old{};
  if constexpr (kAccumulates) old = load_or<kCount>(wanted && blend.beta != 0, to, 0);
  const auto vector = PackedVector<T, kCount>::of([&](int i) {
    const float scaled = float(blend.alpha) * value(i);
    return kAccumulates ? scaled + float(blend.beta) * old[i] : scaled;
  });
  const u32* w = vector.words;
  if constexpr (vector.kBytes == 16) {
    asm volatile(IF_WANTED("%1, 0; @wanted st.global.v4.u32 [%0], {%2, %3, %4, %5}")::"l"(to),
                 "r"(int(wanted)), "r"(w[0]), "r"(w[1]), "r"(w[2]), "r"(w[3]));
  } else if constexpr (vector.kBytes == 8) {
    asm volatile(IF_WANTED("%1, 0; @wanted st.global.v2.u32 [%0], {%2, %3}")::"l"(to),
                 "r"(int(wanted)), "r"(w[0]), "r"(w[1]));
  } else if constexpr (vector.kBytes == 4) {
    asm volatile(IF_WANTED("%1, 0; @wanted st.global.u32 [%0], %2")::"l"(to), "r"(int(wanted)),
                 "r"(w[0]));
  } else {
    asm volatile(IF_WANTED("%1, 0; @wanted st.global.u16 [%0], %2")::"l"(to), "r"(int(wanted)),
                 "r"(w[0]));
  }
}

#undef IF_WANTED
