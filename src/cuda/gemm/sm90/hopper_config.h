// What a Hopper GEMM kernel is compiled for. The host sizes the launch from the same structs that
// the kernel lays out its block by.
#pragma once

#include "cuda/device/divisor.h"
#include "cuda/device/warpgroup.h"
#include "cuda/gemm/prologue/prologue_parameters.h"

namespace glassdnn::cuda {

// How the consumer warpgroups share a block's work.
enum Schedule : unsigned char {
  // Two take alternate tiles, so that one's epilogue overlaps the other's main loop.
  kPingPong,
  // Two each take half of every tile's rows.
  kCooperative,
  // The block has one tile, or one split of it. Its epilogue reuses the stages.
  kSingleTile,
};

// A warp-specialized block: its consumer warpgroups, then its producer. Shared memory holds the
// stages, a second pipeline's if there is one, the epilogue's staging buffers, and the barriers.
struct BlockLayout {
  // For PixelWriter: each of two warpgroups alternates between two subtiles.
  static constexpr int kSubtileBytes = 4096;
  static constexpr int kStagingBytes = 2 * 2 * kSubtileBytes;
  static constexpr int kBarrierBytes = 512;

  Schedule schedule;
  int consumers = 2;
  int cluster = 1;
  int stages;
  int stage_bytes;
  int second_bytes = 0;
  int staging_bytes = 0;

  // Offsets from aligned_shared_memory().
  GLASSDNN_SHARED constexpr int second() const { return stages * stage_bytes; }
  GLASSDNN_SHARED constexpr int staging() const { return second() + second_bytes; }
  GLASSDNN_SHARED constexpr int barriers() const { return staging() + staging_bytes; }
  GLASSDNN_SHARED constexpr int shared_bytes() const {
    return kSwizzleBytes + barriers() + kBarrierBytes;
  }
  // How many stages would fit in `bytes` of shared memory.
  GLASSDNN_SHARED constexpr int stages_within(int bytes) const {
    return (bytes - (shared_bytes() - second())) / stage_bytes;
  }

  GLASSDNN_SHARED constexpr int consumer_threads() const { return consumers * kWarpgroupThreads; }
  // A persistent block has a whole producer warpgroup, because registers move between warpgroups.
  GLASSDNN_SHARED constexpr int threads() const {
    return consumer_threads() + (schedule == kSingleTile ? 32 : kWarpgroupThreads);
  }
};

// What the skeleton of a persistent kernel takes, beside the epilogue.
struct SkeletonParameters {
  int tile_counter;
  PrologueParameters prologue;
};

// A GEMM whose stages hold one step of the left operand, then one of the right. Those are wgmma's A
// and B, and give the tile's rows and columns. The blocks of a cluster have adjacent row tiles of
// the same columns, and each multicasts a part of the right operand.
struct HopperConfig {
  Schedule schedule;
  int rows, columns;
  LineOrder left, right;
  int cluster;
  int stages;

  GLASSDNN_SHARED constexpr int left_bytes() const { return rows * kLineBytes; }
  GLASSDNN_SHARED constexpr BlockLayout block() const {
    return {.schedule = schedule,
            .consumers = schedule == kSingleTile ? rows / 64 : 2,
            .cluster = cluster,
            .stages = stages,
            .stage_bytes = (rows + columns) * kLineBytes,
            .staging_bytes = schedule == kSingleTile ? 0 : BlockLayout::kStagingBytes};
  }
};

}  // namespace glassdnn::cuda
