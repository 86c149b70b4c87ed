// The consumers' side of a Hopper main loop: from full stages to accumulators.
#pragma once

#include "cuda/device/mma.cuh"
#include "cuda/device/tma.cuh"
#include "cuda/device/wgmma.cuh"
#include "cuda/gemm/common/range.cuh"

// Elements in a 128-byte line, which is also the K of one step.
constexpr int kLine = kLineBytes / sizeof(ELEMENT);

// A consumer warpgroup's loop over `steps` stages. `issue(data, is_first)` starts a stage's wgmmas
// and commits them. They stay in flight while the next stage's are issued, so each stage is
// released a step late, to the producers of kBlocks blocks. `on_issued` runs once the last wgmma is
// issued.
template <int kBlocks = 1, class Stages, class Issue, class OnIssued>
__device__ void consume_stages(Stages& stages, int steps, Issue issue, OnIssued on_issued) {
  Barrier in_flight{};
  for (int step = 0; step < steps; ++step, stages.advance()) {
    stages.wait_until_full();
    issue(stages.data(), step == 0);
    wgmma_wait<1>();
    if (step > 0) in_flight.arrive_once_per_warp<kBlocks>();
    in_flight = stages.empty();
  }
  on_issued();
  wgmma_wait<0>();
  if (steps > 0) in_flight.arrive_once_per_warp<kBlocks>();
}

// A warp's fragment of a TF32 square that is MN-major, as two panels of 32 lines. Odd lanes load
// their two values of K in the opposite order, which avoids bank conflicts.
__device__ inline void load_tf32_fragment(u32 (&fragment)[4], u32 square, int slice) {
  const u32 warp = threadIdx.x / 32 % kWarpgroupWarps, row = threadIdx.x % 32 / 4;
  const bool is_odd = threadIdx.x % 2;
  const u32 line = threadIdx.x % 4 + 4 * is_odd;
  const u32 own = (warp / 2 * 32 + line) * kLineBytes + ((warp % 2 * 16 + row) * 4 ^ line * 16);
  constexpr u32 kEightRows = 32, kFourLines = 4 * kLineBytes + 4 * 16;
#pragma unroll
  for (int half = 0; half < 2; ++half) {
    const u32 lines = square + slice * 8 * kLineBytes;
    const u32 first = load_shared_word(lines + (own ^ half * kEightRows));
    const u32 second = load_shared_word(lines + (own ^ half * kEightRows ^ kFourLines));
    fragment[half] = is_odd ? second : first;
    fragment[half + 2] = is_odd ? first : second;
  }
}

// Issues one step's wgmmas, for consume_stages(). The left operand, A, has a square of 64 lines for
// each block of accumulators. A step has four slices of K; those from kSlices on are zeros and may
// be skipped.
//
// wgmma cannot transpose TF32, so an MN-major A goes through registers, half a step at a time. Each
// half's fragments are reloaded while the other half runs.
template <class T, LineOrder kLeft, LineOrder kRight, int kSlices = 4, int kBlocks, int kColumns>
__device__ void multiply_stage(Accumulator<kColumns> (&acc)[kBlocks], u32 left, u32 right,
                               bool is_first) {
  wgmma_begin();
  if constexpr (sizeof(T) == 2 || kLeft == kKMajor) {
#pragma unroll
    for (int i = 0; i < kSlices * kBlocks; ++i) {
      const int slice = i / kBlocks, block = i % kBlocks;
      wgmma<T>(acc[block], Operand<kLeft>{left}.plus(block * kSquareBytes).slice(slice),
               Operand<kRight>{right}.slice(slice), slice > 0 || !is_first);
    }
  } else {
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      if (half == 1) {
        wgmma_commit();
        wgmma_wait<1>();
      }
      u32 fragments[2 * kBlocks][4];
#pragma unroll
      for (int i = 0; i < 2 * kBlocks; ++i) {
        load_tf32_fragment(fragments[i], left + i % kBlocks * kSquareBytes, 2 * half + i / kBlocks);
      }
      wgmma_begin();
#pragma unroll
      for (int i = 0; i < 2 * kBlocks; ++i) {
        const int slice = 2 * half + i / kBlocks;
        wgmma<T>(acc[i % kBlocks], fragments[i], Operand<kRight>{right}.slice(slice),
                 slice > 0 || !is_first);
      }
    }
  }
  wgmma_commit();
}
