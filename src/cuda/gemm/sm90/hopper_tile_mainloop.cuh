// The usual Mainloop of hopper_skeleton.cuh: one producer, and one pipeline whose stages hold a
// step of both operands. Macro: CONFIG, a HopperConfig.
#pragma once

#include "cuda/gemm/sm90/hopper_skeleton.cuh"

constexpr HopperConfig kConfig CONFIG;
// Where a stage's right operand starts.
constexpr int kLeftBytes = kConfig.left_bytes();

// `Work` also has, for tiles that have a count of `steps`:
//   load(tile, steps, target)   fills that many stages of a Pipeline or an L2Prefetch
//   prefetched_steps()          how many to prefetch while the kernel before is still running
//   channel_of(tile, step)      the right operand's first channel in that step, for a prologue
//   kHasEmptyTiles              whether a tile may have no steps
//   kHasShortSteps              whether the second half of every short_step_period()-th is zeros
template <class Work>
class TileMainloop {
  using Stages = Pipeline<kConfig.stages, kConfig.block().stage_bytes>;
  using Scheduler = TileScheduler<kConfig.cluster>;
  static constexpr int kSharers = kConfig.schedule == kCooperative ? 2 : 1;

 public:
  static constexpr BlockLayout kBlock = kConfig.block();
  static constexpr int kBarrierBytes = Stages::kBarrierBytes;
  static constexpr int kProducers = 1;
  using Accumulators = Accumulator<kConfig.columns>[kConfig.rows / kSharers / 64];

  __device__ TileMainloop(const Work& work, const PrologueParameters& prologue, u32 shared)
      : work_(work), prologue_(prologue), stages_(shared, shared + kConfig.block().barriers()) {}

  __device__ void initialize() const {
    stages_.initialize(kConfig.cluster * kSharers * kWarpgroupWarps);
  }

  template <class Consume>
  __device__ __forceinline__ void take_roles(Scheduler scheduler, Consume consume) {
    ::take_roles(
        consume, [&] { produce(scheduler, stages_); }, [&] { scheduler.serve(); });
  }

  template <class Tile>
  __device__ void skip(const Tile& tile) {
    stages_.skip(tile.steps);
  }

  template <class Tile, class OnIssued>
  __device__ void multiply(Accumulators& acc, const Tile& tile, int first_row, OnIssued on_issued) {
    u32 in_period = 0, step = 0;
    const auto issue = [&](u32 data, bool is_first) {
      const u32 left = data + first_row * kLineBytes, right = data + kLeftBytes;
      if constexpr (kHasPrologue) {
        run_prologue<kConfig.columns, kSharers>(prologue_, right, work_.channel_of(tile, step++),
                                                [](int) { return true; });
      }
      if constexpr (Work::kHasShortSteps) {
        if (++in_period == work_.short_step_period()) {
          in_period = 0;
          return multiply_stage<Element, kConfig.left, kConfig.right, 2>(acc, left, right,
                                                                         is_first);
        }
      }
      multiply_stage<Element, kConfig.left, kConfig.right>(acc, left, right, is_first);
    };
    consume_stages<kConfig.cluster>(stages_, tile.steps, issue, on_issued);
#pragma unroll
    for (auto& block : acc) {
      block.pin();
      if (Work::kHasEmptyTiles && tile.steps == 0) block = {};
    }
  }

 private:
  __device__ void produce(Scheduler scheduler, Stages stages) const {
    int to_prefetch = work_.prefetched_steps();
    scheduler.preview(to_prefetch, [&](int index) {
      work_.visit_tiles(index, [&](const auto& tile) {
        L2Prefetch prefetch;
        work_.load(tile, min(tile.steps, to_prefetch), prefetch);
        to_prefetch -= tile.steps;
      });
    });
    wait_for_prior_kernels();
    scheduler.for_each<kPacingLane>([&](int index) {
      work_.visit_tiles(index, [&](const auto& tile) { work_.load(tile, tile.steps, stages); });
    });
    if constexpr (kConfig.cluster > 1) stages.drain();
  }

  const Work& work_;
  const PrologueParameters& prologue_;
  Stages stages_;
};
