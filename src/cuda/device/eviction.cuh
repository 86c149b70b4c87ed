#pragma once

#include "cuda/device/types.cuh"

// A cache policy for Hopper's L2: the lines of an access leave first, or there is no hint. The
// second has no name in createpolicy, whose evict_normal slows TMA's loads.
__device__ constexpr u64 eviction_policy(bool first) {
  return first ? 0x12F0'0000'0000'0000 : 0x1000'0000'0000'0000;
}
