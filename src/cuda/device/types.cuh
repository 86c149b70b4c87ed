// Element types and conversions. Device code includes no system header.
#pragma once

using i8 = signed char;
using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned;
using u64 = unsigned long long;
using i64 = long long;

struct Half {
  u16 bits;
};
struct BFloat16 {
  u16 bits;
};
// A boolean that is stored as one bit: see bit_vector.cuh.
struct Bit {};

template <class A, class B>
constexpr bool kSame = false;
template <class A>
constexpr bool kSame<A, A> = true;

template <bool kFirst, class A, class B>
struct EitherOf {
  using Type = A;
};
template <class A, class B>
struct EitherOf<false, A, B> {
  using Type = B;
};
template <bool kFirst, class A, class B>
using Either = typename EitherOf<kFirst, A, B>::Type;

__device__ inline float widen(float value) { return value; }
__device__ inline double widen(double value) { return value; }
__device__ inline float widen(i8 value) { return value; }
__device__ inline float widen(u8 value) { return value; }
__device__ inline double widen(int value) { return value; }
__device__ inline double widen(i64 value) { return value; }
__device__ inline float widen(bool value) { return value; }
__device__ float widen(Bit);  // Only for Wide<Bit>.
__device__ inline float widen(BFloat16 value) { return __uint_as_float(u32(value.bits) << 16); }
__device__ inline float widen(Half value) {
  float wide;
  asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(value.bits));
  return wide;
}

// The type in which elements of type T are summed.
template <class T>
using Wide = decltype(widen(T{}));

// Rounds to nearest, ties to even. Integers saturate, and take NaN as 0.
template <class T>
__device__ T narrow(Wide<T> value) {
  if constexpr (kSame<T, Half>) {
    Half result;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(result.bits) : "f"(value));
    return result;
  } else if constexpr (kSame<T, BFloat16>) {
    BFloat16 result;
#if __CUDA_ARCH__ >= 800
    asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(result.bits) : "f"(value));
#else
    const u32 bits = __float_as_uint(value);
    result.bits = value != value ? 0x7FFF : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
#endif
    return result;
  } else if constexpr (kSame<T, i8>) {
    return min(max(__float2int_rn(value), -128), 127);
  } else if constexpr (kSame<T, u8>) {
    return min(__float2uint_rn(value), 255u);
  } else if constexpr (kSame<T, int>) {
    return value != value ? 0 : __double2int_rn(value);
  } else if constexpr (kSame<T, i64>) {
    return value != value ? 0 : __double2ll_rn(value);
  } else {
    return value;
  }
}

// Two 16-bit elements in one register, `low` at the lower address.
template <class T>
__device__ u32 narrow_pair(float low, float high) {
#if __CUDA_ARCH__ >= 800
  u32 pair;
  if constexpr (kSame<T, Half>) {
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  } else {
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  }
  return pair;
#else
  return narrow<T>(low).bits | u32(narrow<T>(high).bits) << 16;
#endif
}

template <class T>
__device__ float2 widen_pair(u32 pair) {
  return {widen(T{u16(pair)}), widen(T{u16(pair >> 16)})};
}

// Elements that move in one access.
template <class T, int kCount>
struct alignas(sizeof(T) * kCount) Vector {
  T at[kCount];
};

__device__ inline u32 shared_address(const void* pointer) {
  return u32(__cvta_generic_to_shared(pointer));
}

__device__ inline uint4 load_shared_vector(u32 address) {
  uint4 value;
  asm volatile("ld.shared.v4.b32 {%0, %1, %2, %3}, [%4];"
               : "=r"(value.x), "=r"(value.y), "=r"(value.z), "=r"(value.w)
               : "r"(address)
               : "memory");
  return value;
}
