// Philox4x32-10, a counter-based generator: any thread can draw the numbers of any element.
#pragma once

#include "cuda/device/types.cuh"

__device__ inline uint4 philox(u64 low_counter, u64 high_counter, u64 key) {
  uint4 c{u32(low_counter), u32(low_counter >> 32), u32(high_counter), u32(high_counter >> 32)};
#pragma unroll
  for (u32 round = 0; round < 10; ++round) {
    const u32 low_key = u32(key) + round * 0x9E3779B9;
    const u32 high_key = u32(key >> 32) + round * 0xBB67AE85;
    const u64 p = u64(0xD2511F53) * c.x;
    const u64 q = u64(0xCD9E8D57) * c.z;
    c = {u32(q >> 32) ^ c.y ^ low_key, u32(q), u32(p >> 32) ^ c.w ^ high_key, u32(p)};
  }
  return c;
}
