// Messages between the blocks of one cooperative launch, in an uninitialized workspace.
//
// A slot is valid while it holds a 64-bit mark, which the last receive clears. A finished launch
// thus leaves no marks, and other stale data match with a chance of 2^-64. For that reason no
// kernel may drop workspace lines from L2 (discard.global), which could bring an old mark back.
#pragma once

#include "cuda/device/types.cuh"

// Two floats, each in one 64-bit word with half of the mark. Mark and data thus arrive together,
// and neither side needs a fence. The mark includes the round, so a slot can be used again once its
// sender knows that it was read.
struct alignas(16) Message {
  u64 words[2];

  __device__ void send(float2 data, int round) {
    store(u64(mark(0, round)) << 32 | __float_as_uint(data.x),
          u64(mark(1, round)) << 32 | __float_as_uint(data.y));
  }

  // Spins until the message arrives. The last round clears the mark for the next launch.
  __device__ float2 receive(int round, bool last) {
    u64 first, second;
    do {
      asm volatile("ld.relaxed.gpu.global.v2.u64 {%0, %1}, [%2];"
                   : "=l"(first), "=l"(second)
                   : "l"(words)
                   : "memory");
    } while (first >> 32 != mark(0, round) || second >> 32 != mark(1, round));
    if (last) store(0, 0);
    return {__uint_as_float(u32(first)), __uint_as_float(u32(second))};
  }

 private:
  __device__ static u32 mark(int half, int round) {
    // A NaN in every floating-point type, with a payload that arithmetic never produces.
    constexpr u64 kMark = 0xFFF5FFA3'FFC97FB7;
    return u32(kMark >> 32 * half) - round;
  }

  __device__ void store(u64 first, u64 second) {
    asm volatile("st.relaxed.gpu.global.v2.u64 [%0], {%1, %2};" ::"l"(words), "l"(first),
                 "l"(second)
                 : "memory");
  }
};
