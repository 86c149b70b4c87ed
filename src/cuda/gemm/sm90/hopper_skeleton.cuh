// The skeleton of Hopper's GEMMs and dense convolutions. A kernel supplies its tiles and loads; the
// roles, the pipeline's protocol and the order of main loop and epilogue are here.
#pragma once

#include "cuda/gemm/sm90/hopper_block.cuh"
#include "cuda/gemm/sm90/hopper_pixel_writer.cuh"
#include "cuda/gemm/sm90/hopper_prologue.cuh"
#include "cuda/gemm/sm90/hopper_tile_scheduler.cuh"

// A persistent kernel, whose rows are the epilogue's channels and whose columns are its pixels.
//
// `work` says what the tiles are:
//   tiles()                     how many indices the TileScheduler hands out
//   visit_tiles(index, visit)   calls visit(tile) for each tile under this index; it has a `row`
//   pixels_of(tile)             a function from a column to its pixel, or -1
//   part_of(tile)               its number among the tiles of its rows, for the totals
//
// `Mainloop` moves their operands through shared memory, and multiplies them:
//   kBlock, Accumulators, kBarrierBytes, kProducers
//   Mainloop(work, prologue, shared), initialize()
//   take_roles(scheduler, consume)   calls ::take_roles() with its producers and the scheduler
//   skip(tile)                  passes over the other warpgroup's tile
//   multiply(acc, tile, first_row, on_issued)
template <class Mainloop, class Work>
__device__ __forceinline__ void run_persistent(const TensorMap& left, const TensorMap& right,
                                               const Work& work, const SkeletonParameters& p,
                                               const EpilogueParameters& epilogue) {
  constexpr BlockLayout kBlock = Mainloop::kBlock;
  constexpr bool kAlternates = kBlock.schedule == kPingPong;
  using Scheduler = TileScheduler<kBlock.cluster>;
  constexpr int kSchedulerOffset = Mainloop::kBarrierBytes + PingPong::kBarrierBytes;
  static_assert(kSchedulerOffset + Scheduler::kSharedBytes <= BlockLayout::kBarrierBytes);

  const u32 shared = aligned_shared_memory();
  Mainloop mainloop(work, p.prologue, shared);
  PingPong ping_pong(shared + kBlock.barriers() + Mainloop::kBarrierBytes);
  Scheduler scheduler(shared + kBlock.barriers() + kSchedulerOffset, work.tiles(), p.tile_counter);
  start_block<kBlock.cluster>(left, right, [&] {
    mainloop.initialize();
    ping_pong.initialize();
    scheduler.initialize(2 * kWarpgroupWarps + Mainloop::kProducers);
  });

  mainloop.take_roles(scheduler, [&](int warpgroup) {
    PixelWriter writer(shared + kBlock.staging(), warpgroup,
                       Epilogue(epilogue, work.streams_result()));
    wait_for_prior_kernels();
    int visited = 0;
    typename Mainloop::Accumulators acc;
    const int own_row = kAlternates ? 0 : warpgroup * 64 * int(sizeof acc / sizeof acc[0]);
    scheduler.template for_each<kWholeWarp>([&](int index) {
      work.visit_tiles(index, [&](const auto& tile) {
        if (kAlternates && visited++ % 2 != warpgroup) return mainloop.skip(tile);
        const auto pixel_of = work.pixels_of(tile);
        writer.prepare(acc, tile.row + own_row, pixel_of);
        if constexpr (kAlternates) ping_pong.take(warpgroup);
        mainloop.multiply(acc, tile, own_row, [&] {
          if constexpr (kAlternates) ping_pong.pass_on(warpgroup);
        });
        writer.write(acc, tile.row + own_row, pixel_of, work.part_of(tile));
      });
    });
  });
}
