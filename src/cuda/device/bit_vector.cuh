// Booleans that are stored as bits, the lowest first. Offsets count bits.
#pragma once

#include "cuda/device/element_vector.cuh"

// kLanes neighbouring bits of one byte.
template <int kLanes>
struct ElementVector<Bit, kLanes> {
  static_assert(8 % kLanes == 0);

  ElementVector<u8, 1> byte;
  int first = 0;  // Lane 0's bit. A shift right after the load would wait for its data.

  __device__ int integer(int lane) const { return byte.bits.words[0] >> (first + lane) & 1; }

  template <class Value>
  __device__ static ElementVector of_integers(Value value) {
    ElementVector vector;
#pragma unroll
    for (int lane = 0; lane < kLanes; ++lane)
      vector.byte.bits.words[0] |= value(lane) != 0 ? 1u << lane : 0;
    return vector;
  }

  template <bool kRereads>
  __device__ void fetch(bool wanted, void* tensor, i64 offset) {
    byte.template fetch<kRereads>(wanted, tensor, offset >> 3);
    first = place_of(offset);
  }

  __device__ void store(void* tensor, i64 offset) const {
    u8* const to = static_cast<u8*>(tensor) + (offset >> 3);
    const u32 own = byte.bits.words[0] << place_of(offset);
    if constexpr (kLanes == 8) {
      *to = own;
      return;
    }
    if constexpr (kLanes == 4) {
      // Usually the neighbouring lane has the byte's other half.
      const u32 active = __activemask();
      const u64 mine = u64(offset / 4) << 8 | own, its = __shfl_xor_sync(active, mine, 1);
      if (active >> (threadIdx.x % 32 ^ 1) & 1 && (mine ^ its) >> 8 == 1) {
        if (place_of(offset) == 0) *to = mine | its;
        return;
      }
    }
    // Other threads have the byte's other bits. The result does not depend on their order, and the
    // word's other bytes keep their values.
    const int shift = u64(to) % 4 * 8;
    u32* const word = reinterpret_cast<u32*>(to - shift / 8);
    atomicAnd(word, ~(((1u << kLanes) - 1) << place_of(offset) << shift));
    atomicOr(word, own << shift);
  }

 private:
  __device__ static int place_of(i64 offset) { return offset & (8 - kLanes); }
};
