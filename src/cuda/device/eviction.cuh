#pragma once

#include "cuda/device/types.cuh"

// An L2 cache policy for Hopper: evict-first, or no hint. These are literals because createpolicy
// cannot express the second, and its evict_normal slows TMA loads.
__device__ constexpr u64 eviction_policy(bool first) {
  return first ? 0x12F0'0000'0000'0000 : 0x1000'0000'0000'0000;
}
