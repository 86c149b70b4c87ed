// Vectorized global loads and stores of up to 16 bytes, for data that are streamed past L1.
#pragma once

#include "cuda/device/types.cuh"

// An L2 eviction policy: evict-first or normal. Turing has no cache hints.
struct CachePolicy {
  u64 bits = 0;

  __device__ explicit CachePolicy(bool evict_first) {
#if __CUDA_ARCH__ >= 800
    u64 first, normal;
    asm("createpolicy.fractional.L2::evict_first.b64 %0;" : "=l"(first));
    asm("createpolicy.fractional.L2::evict_normal.b64 %0;" : "=l"(normal));
    bits = evict_first ? first : normal;
#endif
  }
};

__device__ inline void prefetch_to_l2(const void* address) {
  asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
}

#if __CUDA_ARCH__ >= 800
#define LOAD_PTX(type, operands, policy) \
  "ld.global.L1::no_allocate.L2::cache_hint" type " " operands ", " policy ";"
#define STORE_PTX(type, operands, policy) \
  "st.global.L2::cache_hint" type " " operands ", " policy ";"
#else
#define LOAD_PTX(type, operands, policy) "ld.global" type " " operands ";"
#define STORE_PTX(type, operands, policy) "st.global" type " " operands ";"
#endif
#define PTX_IF(condition, instruction) \
  "{ .reg .pred wanted; setp.ne.b32 wanted, " condition ", 0; @wanted " instruction " }"

// kCount neighbouring elements of at most 32 bits each, which stay packed in their registers.
template <class T, int kCount>
struct alignas(sizeof(T) * kCount < 4 ? 4 : sizeof(T) * kCount) PackedVector {
  static constexpr int kBytes = sizeof(T) * kCount;
  u32 words[(kBytes + 3) / 4];

  __device__ float operator[](int i) const {
    if constexpr (sizeof(T) == 4) {
      return __uint_as_float(words[i]);
    } else {
      const float2 pair = widen_pair<T>(words[i / 2]);
      return i % 2 == 0 ? pair.x : pair.y;
    }
  }

  // Rounds value(0), value(1)... to T.
  template <class Value>
  __device__ static PackedVector of(Value value) {
    PackedVector vector;
#pragma unroll
    for (int i = 0; i < (kBytes + 3) / 4; ++i) {
      if constexpr (sizeof(T) == 4) {
        vector.words[i] = __float_as_uint(value(i));
      } else {
        vector.words[i] = narrow_pair<T>(value(2 * i), kCount == 1 ? 0 : value(2 * i + 1));
      }
    }
    return vector;
  }

  // The address of a tensor's `index`-th vector.
  __device__ static char* address(void* tensor, u32 index) {
    return static_cast<char*>(tensor) + u64(index) * kBytes;
  }

  // A predicated load, which keeps the old value unless `wanted`. Behind branches, ptxas may
  // serialize the loads of an unrolled loop.
  __device__ void load_if(bool wanted, void* tensor, u32 index, CachePolicy policy) {
    const char* from = address(tensor, index);
    u32* w = words;
    if constexpr (kBytes == 16) {
      asm volatile(PTX_IF("%6", LOAD_PTX(".v4.u32", "{%0, %1, %2, %3}, [%4]", "%5"))
                   : "+r"(w[0]), "+r"(w[1]), "+r"(w[2]), "+r"(w[3])
                   : "l"(from), "l"(policy.bits), "r"(int(wanted)));
    } else if constexpr (kBytes == 8) {
      asm volatile(PTX_IF("%4", LOAD_PTX(".v2.u32", "{%0, %1}, [%2]", "%3"))
                   : "+r"(w[0]), "+r"(w[1])
                   : "l"(from), "l"(policy.bits), "r"(int(wanted)));
    } else if constexpr (kBytes == 4) {
      asm volatile(PTX_IF("%3", LOAD_PTX(".u32", "%0, [%1]", "%2"))
                   : "+r"(w[0])
                   : "l"(from), "l"(policy.bits), "r"(int(wanted)));
    } else {
      asm volatile(PTX_IF("%3", LOAD_PTX(".u16", "%0, [%1]", "%2"))
                   : "+r"(w[0])
                   : "l"(from), "l"(policy.bits), "r"(int(wanted)));
    }
  }

  __device__ void store(void* tensor, u32 index, CachePolicy policy) const {
    store_if(true, tensor, index, policy);
  }

  __device__ void store_if(bool wanted, void* tensor, u32 index, CachePolicy policy) const {
    char* to = address(tensor, index);
    const u32* w = words;
    if constexpr (kBytes == 16) {
      asm volatile(PTX_IF("%2", STORE_PTX(".v4.u32", "[%0], {%3, %4, %5, %6}", "%1"))::"l"(to),
                   "l"(policy.bits), "r"(int(wanted)), "r"(w[0]), "r"(w[1]), "r"(w[2]), "r"(w[3]));
    } else if constexpr (kBytes == 8) {
      asm volatile(PTX_IF("%2", STORE_PTX(".v2.u32", "[%0], {%3, %4}", "%1"))::"l"(to),
                   "l"(policy.bits), "r"(int(wanted)), "r"(w[0]), "r"(w[1]));
    } else if constexpr (kBytes == 4) {
      asm volatile(PTX_IF("%2", STORE_PTX(".u32", "[%0], %3", "%1"))::"l"(to), "l"(policy.bits),
                   "r"(int(wanted)), "r"(w[0]));
    } else {
      asm volatile(PTX_IF("%2", STORE_PTX(".u16", "[%0], %3", "%1"))::"l"(to), "l"(policy.bits),
                   "r"(int(wanted)), "r"(w[0]));
    }
  }
};

#undef LOAD_PTX
#undef STORE_PTX
#undef PTX_IF
