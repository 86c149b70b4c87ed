// Batched GEMMs with split-K, on Hopper's skeleton. The left operand gives the tile's rows, which
// are N (the epilogue's channels), and the right one its columns, which are M (pixels).
#pragma once

#include "cuda/gemm/common/gemm_parameters.h"
#include "cuda/gemm/sm90/hopper_tile_mainloop.cuh"

using Parameters = HopperMatmulParameters;

struct Tile {
  int row, column, batch;
  int first_pixel;  // Of its batch and split.
  int first_step, steps;

  __device__ Tile(const Parameters& p, int index) {
    const TileOrder::Place place = p.order.place_of(index);
    row = place.across * kConfig.rows;
    column = place.along * kConfig.columns;
    batch = place.batch;
    first_pixel = p.order.gemm_tiles.quotient(index) * p.size_m;
    const Range own =
        p.splits == 1 ? Range{0, p.steps} : Range::part(p.steps, place.split, p.splits);
    first_step = own.first;
    steps = own.count;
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

// `left_of(tile)` gives a loader of the left operand, like MatrixLoader.
template <class LeftOf>
struct GemmWork {
  static constexpr bool kHasEmptyTiles = false, kHasShortSteps = false;

  LeftOf left_of;
  const TensorMap& right_map;
  const Parameters& p;

  __device__ int tiles() const { return p.tiles; }
  __device__ int prefetched_steps() const { return 1; }
  __device__ bool streams_result() const { return p.streams_result; }

  template <class Visit>
  __device__ void visit_tiles(int index, Visit visit) const {
    visit(Tile(p, index));
  }

  __device__ auto pixels_of(const Tile& tile) const {
    return [first = tile.first_pixel + tile.column, count = p.size_m - tile.column](int column) {
      return column < count ? first + column : -1;
    };
  }

  __device__ int part_of(const Tile& tile) const {
    return tile.batch * ((p.size_m - 1) / kConfig.columns + 1) + tile.column / kConfig.columns;
  }
  __device__ int channel_of(const Tile& tile, int step) const {
    return (tile.first_step + step) * kLine;
  }

  template <class Target>
  __device__ void load(const Tile& tile, int steps, Target& target) const {
    const auto left = left_of(tile);
    const MatrixLoader<kMOperand, kConfig.right, kConfig.columns, kConfig.cluster> right(
        right_map, p, tile.batch, tile.column);
#pragma unroll 1
    for (int step = 0; step < steps; ++step, target.advance()) {
      int segment = tile.first_step + step;
      const int k = p.segment_steps.divmod(segment) * kLine;
      target.begin_filling();
      right.load(target, kLeftBytes, segment, k);
      left.load(target, 0, segment, k);
    }
  }
};

template <class LeftOf>
__device__ __forceinline__ void run_gemm(const TensorMap& left, const TensorMap& right,
                                         const Parameters& p, const EpilogueParameters& epilogue,
                                         const SkeletonParameters& skeleton, LeftOf left_of) {
  using Work = GemmWork<LeftOf>;
  run_persistent<TileMainloop<Work>>(left, right, Work{left_of, right, p}, skeleton, epilogue);
}
