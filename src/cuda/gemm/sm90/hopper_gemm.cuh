// The persistent Hopper GEMM. A producer thread fills a pipeline with TMA for two consumer
// warpgroups. Ping-pong consumers take alternate tiles, so that one's epilogue overlaps the other's
// main loop. Cooperative ones each take half of every tile's rows.
//
// The left operand gives the tile's rows, which are N (the epilogue's channels), and the right one
// its columns, which are M (pixels). The blocks of a cluster have adjacent row tiles of the same
// columns, and each multicasts a part of the right operand.
//
// Macros: TILE_ROWS, TILE_COLUMNS, COOPERATIVE, STAGES, LEFT_ORDER, RIGHT_ORDER and CLUSTER.
#pragma once

#include "cuda/device/launch_order.cuh"
#include "cuda/device/tma.cuh"
#include "cuda/gemm/common/gemm_parameters.h"
#include "cuda/gemm/sm90/hopper_main_loop.cuh"
#include "cuda/gemm/sm90/hopper_pixel_writer.cuh"

using namespace glassdnn::cuda;
using Parameters = HopperMatmulParameters;

constexpr int kLeftBytes = TILE_ROWS * kLineBytes;
constexpr int kSharers = COOPERATIVE ? 2 : 1;
constexpr int kOwnRows = TILE_ROWS / kSharers;

using Accumulators = Accumulator<TILE_COLUMNS>[kOwnRows / 64];
// A stage holds the left operand, then the right one.
using Stages = Pipeline<STAGES, kLeftBytes + TILE_COLUMNS * kLineBytes>;

struct Tile {
  int row, column, batch;
  int first_pixel;  // Of its batch and split.
  Range steps;

  __device__ Tile(const Parameters& p, int index) {
    const TileOrder::Place place = p.order.place_of(index);
    row = place.across * TILE_ROWS;
    column = place.along * TILE_COLUMNS;
    batch = place.batch;
    first_pixel = p.order.gemm_tiles.quotient(index) * p.size_m;
    steps = p.splits == 1 ? Range{0, p.steps} : Range::part(p.steps, place.split, p.splits);
  }
};

// Loads one operand of a tile. Each of kBlocks blocks loads a share and multicasts it. An MN-major
// operand comes in square panels.
template <int kWhich, LineOrder kOrder, int kExtent, int kBlocks>
class MatrixLoader {
 public:
  __device__ MatrixLoader(const TensorMap& map, const Parameters& p, int batch, int first)
      : map_(map), p_(p), matrix_(p.batch.offset(kWhich, batch)), first_(first) {}

  // One step, to `offset` in the stage.
  template <class Target>
  __device__ void load(Target& stages, int offset, int segment, int k) const {
    const int matrix = matrix_ + segment * p_.segment_strides[kWhich];
    const int line = blockIdx.x % kBlocks * ((kOrder == kKMajor ? kExtent : kLine) / kBlocks);
    const auto to = [&](int lines) {
      return stages.template at<kBlocks>(offset + (lines + line) * kLineBytes);
    };
    if constexpr (kOrder == kKMajor) {
      load_box(to(0), map_, k, first_ + line, matrix);
    } else {
      static_assert(kExtent % kLine == 0);
#pragma unroll
      for (int across = 0; across < kExtent; across += kLine) {
        load_box(to(across), map_, first_ + across, k + line, matrix);
      }
    }
  }

 private:
  const TensorMap& map_;
  const Parameters& p_;
  int matrix_, first_;
};

template <class LeftOf>
__device__ void produce(LeftOf left_of, const TensorMap& right_map, const Parameters& p,
                        Stages stages) {
  const auto load_steps = [&](const Tile& tile, int steps, auto&& target) {
    const auto left = left_of(tile);
    const MatrixLoader<kMOperand, RIGHT_ORDER, TILE_COLUMNS, CLUSTER> right(
        right_map, p, tile.batch, tile.column);
#pragma unroll 1
    for (int step = 0; step < steps; ++step, target.advance()) {
      int segment = tile.steps.first + step;
      const int k = p.segment_steps.divmod(segment) * kLine;
      target.begin_filling();
      right.load(target, kLeftBytes, segment, k);
      left.load(target, 0, segment, k);
    }
  };
  load_steps(Tile(p, blockIdx.x), 1, L2Prefetch());
  wait_for_prior_kernels();
  for (int index = blockIdx.x; index < p.tiles; index += gridDim.x) {
    const Tile tile(p, index);
    load_steps(tile, tile.steps.count, stages);
  }
  if constexpr (CLUSTER > 1) stages.drain();
}

__device__ void consume(const Parameters& p, const Epilogue& epilogue, u32 staging, Stages stages,
                        PingPong ping_pong, int warpgroup) {
  wait_for_prior_kernels();
  PixelWriter writer(staging, warpgroup, epilogue);
  const int own_row = COOPERATIVE ? warpgroup * kOwnRows : 0;
  Accumulators acc;
  for (int index = blockIdx.x, turn = 0; index < p.tiles; index += gridDim.x, turn ^= 1) {
    const Tile tile(p, index);
    if (!COOPERATIVE && turn != warpgroup) {
      stages.skip(tile.steps.count);
      continue;
    }
    const int row = tile.row + own_row;
    const auto pixel_of = [first = tile.first_pixel + tile.column, count = p.size_m - tile.column](
                              int column) { return column < count ? first + column : -1; };
    writer.prefetch(acc, row, pixel_of);

    if constexpr (!COOPERATIVE) ping_pong.take(warpgroup);
    consume_stages<CLUSTER>(
        stages, tile.steps.count,
        [&](u32 data, bool is_first) {
          multiply_stage<Element, LEFT_ORDER, RIGHT_ORDER>(acc, data + own_row * kLineBytes,
                                                           data + kLeftBytes, is_first);
        },
        [&] {
          if constexpr (!COOPERATIVE) ping_pong.pass_on(warpgroup);
        });
#pragma unroll
    for (auto& block : acc) block.pin();
    writer.write(acc, row, pixel_of);
  }
}

// `left_of(tile)` gives a loader of the left operand, like MatrixLoader.
template <class LeftOf>
__device__ __forceinline__ void run_gemm(const TensorMap& left, const TensorMap& right,
                                         const Parameters& p, const EpilogueParameters& epilogue,
                                         LeftOf left_of) {
  run_specialized_block<Stages, CLUSTER, kSharers>(
      left, right, PixelWriter::kSharedBytes,
      [&](const Stages& stages) { produce(left_of, right, p, stages); },
      [&](const Stages& stages, const PingPong& ping_pong, u32 staging, int warpgroup) {
        consume(p, Epilogue(epilogue, p.streams_result), staging, stages, ping_pong, warpgroup);
      });
}
