// The skeleton of Hopper's filter gradients. K is long and the tiles are few, so a block sums one
// split of one tile, and both operands are MN-major.
#pragma once

#include "cuda/gemm/sm90/hopper_block.cuh"

// `Work` is the block's split. It is made of `arguments`, and has:
//   kBlock, kMulticast            its BlockLayout, and the blocks that fill each other's stages
//   kColumns, kSlices             of a warpgroup's accumulators, and wgmmas for each step
//   steps(), load(steps, target)  fills that many stages of a Pipeline or an L2Prefetch
//   left(stage, warpgroup), right(stage, warpgroup)   the Operands in a stage
//   finish(acc, shared, warpgroup)
template <class Work, class... Arguments>
__device__ __forceinline__ void run_single_tile(const TensorMap& left, const TensorMap& right,
                                                const Arguments&... arguments) {
  constexpr BlockLayout kBlock = Work::kBlock;
  using Stages = Pipeline<kBlock.stages, kBlock.stage_bytes>;
  static_assert(Stages::kBarrierBytes <= BlockLayout::kBarrierBytes);

  const u32 shared = aligned_shared_memory();
  Stages stages(shared, shared + kBlock.barriers());
  start_block<Work::kMulticast>(left, right, [&] {
    stages.initialize(Work::kMulticast * Work::kBlock.consumers * kWarpgroupWarps);
  });

  const Work work{left, right, arguments...};
  const int warpgroup = warp_index() / kWarpgroupWarps;
  if (warpgroup == kBlock.consumers) {
    if (!elect_lane()) return;
    L2Prefetch prefetch;
    work.load(1, prefetch);
    wait_for_prior_kernels();
    work.load(work.steps(), stages);
    if constexpr (Work::kMulticast > 1) stages.drain();
    return;
  }

  wait_for_prior_kernels();
  Accumulator<Work::kColumns> acc;
  const auto issue = [&](u32 stage, bool is_first) {
    wgmma_begin();
    const Operand<kMnMajor> a = Work::left(stage, warpgroup), b = Work::right(stage, warpgroup);
#pragma unroll
    for (int slice = 0; slice < Work::kSlices; ++slice) {
      wgmma<ELEMENT>(acc, a.slice(slice), b.slice(slice), slice > 0 || !is_first);
    }
    wgmma_commit();
  };
  consume_stages<Work::kMulticast>(stages, work.steps(), issue, [] {});
  acc.pin();
  work.finish(acc, shared, warpgroup);
}
