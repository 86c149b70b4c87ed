// The start of every warp-specialized GEMM block, up to where its warps take their roles.
#pragma once

#include "cuda/device/launch_order.cuh"
#include "cuda/gemm/sm90/hopper_config.h"
#include "cuda/gemm/sm90/hopper_main_loop.cuh"

using namespace glassdnn::cuda;

// One thread calls initialize(), and kBlocks blocks then see the barriers that it set up.
template <int kBlocks, class Initialize>
__device__ __forceinline__ void start_block(const TensorMap& left, const TensorMap& right,
                                            Initialize initialize) {
  if (threadIdx.x == 0) {
    prefetch_map(left);
    prefetch_map(right);
    initialize();
  }
  publish_barriers<kBlocks>();
}

// For a block of three warpgroups. The first two call consume(warpgroup). The third gives them its
// registers, and one lane of each of its first warps calls one of `producers`.
template <class Consume, class... Produce>
__device__ __forceinline__ void take_roles(Consume consume, Produce... producers) {
  const int warp = warp_index();
  if (warp >= 2 * kWarpgroupWarps) {
    take_producer_registers();
    int owner = 2 * kWarpgroupWarps;
    // With one election for all, the compiler keeps the producers' state in uniform registers.
    if (elect_lane()) ((warp == owner++ && (producers(), true)) || ...);
  } else {
    take_consumer_registers();
    consume(warp / kWarpgroupWarps);
  }
}
