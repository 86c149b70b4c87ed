// Vectors of every element type, addressed by 64-bit offsets.
#pragma once

#include "cuda/device/packed_vector.cuh"

// kLanes neighbouring elements that move in one access of at most 16 bytes, and stay packed.
template <class T, int kLanes>
struct ElementVector {
  static constexpr int kBytes = sizeof(T) * kLanes;

  PackedVector<u16, (kBytes + 1) / 2> bits{};

  __device__ Wide<T> operator[](int lane) const {
    const u32* words = bits.words;
    if constexpr (sizeof(T) == 8) {
      return __hiloint2double(words[2 * lane + 1], words[2 * lane]);
    } else if constexpr (kSame<T, float>) {
      return __uint_as_float(words[lane]);
    } else if constexpr (sizeof(T) == 2) {
      const float2 pair = widen_pair<T>(words[lane / 2]);
      return lane % 2 == 0 ? pair.x : pair.y;
    } else {
      return widen(T(words[lane * sizeof(T) / 4] >> lane * sizeof(T) % 4 * 8));
    }
  }

  // Exact, for integers and booleans: an i64 if T is one, and otherwise an int.
  __device__ auto integer(int lane) const {
    const u32* words = bits.words;
    if constexpr (sizeof(T) == 8) {
      return i64(u64(words[2 * lane + 1]) << 32 | words[2 * lane]);
    } else if constexpr (sizeof(T) == 4) {
      return int(words[lane]);
    } else {
      return int(T(u8(words[lane / 4] >> lane % 4 * 8)));
    }
  }

  // value(0), value(1)... are integers that T holds.
  template <class Value>
  __device__ static ElementVector of_integers(Value value) {
    ElementVector vector;
    u32* words = vector.bits.words;
#pragma unroll
    for (int lane = 0; lane < kLanes; ++lane) {
      if constexpr (sizeof(T) == 1) {
        words[lane / 4] |= u32(u8(value(lane))) << lane % 4 * 8;
      } else {
        words[lane * sizeof(T) / 4] = u32(value(lane));
        if constexpr (sizeof(T) == 8) words[2 * lane + 1] = u64(value(lane)) >> 32;
      }
    }
    return vector;
  }

  // Rounds value(0), value(1)... to T.
  template <class Value>
  __device__ static ElementVector of(Value value) {
    ElementVector vector;
    u32* words = vector.bits.words;
#pragma unroll
    for (int lane = 0; lane < kLanes; lane += sizeof(T) == 2 ? 2 : 1) {
      const auto wide = value(lane);
      if constexpr (sizeof(T) == 8) {
        words[2 * lane] = __double2loint(wide);
        words[2 * lane + 1] = __double2hiint(wide);
      } else if constexpr (kSame<T, float>) {
        words[lane] = __float_as_uint(wide);
      } else if constexpr (kSame<T, int>) {
        words[lane] = narrow<T>(wide);
      } else if constexpr (sizeof(T) == 2) {
        words[lane / 2] = narrow_pair<T>(wide, kLanes == 1 ? 0 : value(lane + 1));
      } else {
        // Rounding fp64 to fp32 first could turn a value near a tie into a tie.
        words[lane / 4] |= u32(u8(narrow<T>(sizeof wide == 8 ? rint(wide) : wide))) << lane % 4 * 8;
      }
    }
    return vector;
  }

  // Keeps its value unless `wanted`.
  __device__ void load_if(bool wanted, void* tensor, i64 offset) {
    T* from = static_cast<T*>(tensor) + offset;
    if constexpr (kBytes > 1) {
      bits.load_if(wanted, from, 0, CachePolicy(false));
    } else {
      asm volatile(
          "{ .reg .pred wanted; setp.ne.b32 wanted, %2, 0; @wanted ld.global.u8 %0, [%1]; }"
          : "+r"(bits.words[0])
          : "l"(from), "r"(int(wanted)));
    }
  }

  __device__ void load_through_l1(const void* tensor, i64 offset) {
    const void* from = static_cast<const T*>(tensor) + offset;
    if constexpr (kBytes >= 4) {
      bits = *static_cast<const decltype(bits)*>(from);
    } else {
      bits.words[0] = kBytes == 2 ? *static_cast<const u16*>(from) : *static_cast<const u8*>(from);
    }
  }

  // Through the L1 cache if other warps read the same. Unless `wanted`, any value may result.
  template <bool kRereads>
  __device__ void fetch(bool wanted, void* tensor, i64 offset) {
    if constexpr (kRereads) {
      load_through_l1(tensor, wanted ? offset : 0);
    } else {
      load_if(wanted, tensor, offset);
    }
  }

  __device__ void store(void* tensor, i64 offset) const {
    T* to = static_cast<T*>(tensor) + offset;
    if constexpr (kBytes > 1) {
      bits.store(to, 0, CachePolicy(false));
    } else {
      asm volatile("st.global.u8 [%0], %1;" ::"l"(to), "r"(bits.words[0]));
    }
  }

  __device__ void store_if(bool wanted, void* tensor, i64 offset, CachePolicy policy) const {
    if constexpr (kBytes > 1) {
      bits.store_if(wanted, static_cast<T*>(tensor) + offset, 0, policy);
    } else if (wanted) {
      store(tensor, offset);
    }
  }

  // `to` is aligned to a word, to an element if that is larger, or to the vector if smaller.
  __device__ void copy_by_words(T* to) const {
    if constexpr (sizeof(T) == 8) {
      for (int lane = 0; lane < kLanes; ++lane) to[lane] = (*this)[lane];
    } else if constexpr (kBytes >= 4) {
      for (int i = 0; i < kBytes / 4; ++i) reinterpret_cast<u32*>(to)[i] = bits.words[i];
    } else if constexpr (kBytes == 2) {
      *reinterpret_cast<u16*>(to) = bits.words[0];
    } else {
      *to = bits.words[0];
    }
  }
};
