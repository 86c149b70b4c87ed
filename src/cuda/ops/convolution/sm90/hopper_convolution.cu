// Forward pass and data gradient of a channels-last convolution on Hopper, as an implicit GEMM.
//
//   pass    rows  columns    a step sums over   left operand     right operand (im2col)
//   fwd     K     positions  64 of C, one tap   w, K-major       x, K-major
//   dgrad   C     positions  64 of K, one tap   w, MN-major      dy, K-major
//
// Positions are the columns because wgmma's width is flexible and its height is not: 64 channels
// run at full rate, and the width can be chosen to fill the last wave.
//
// A TF32 step has 32 channels, and a data gradient's w may be K-major too.
//
// Macros: PASS, STRIDED_RESULT, and SHORT_LAST_LINE if a pixel's last line is at least half empty.

#include "cuda/gemm/sm90/hopper_tile_mainloop.cuh"
#include "cuda/ops/convolution/common/pass.cuh"
#include "cuda/ops/convolution/sm90/hopper_filter.cuh"
#include "cuda/ops/convolution/sm90/hopper_positions.cuh"

struct Tile {
  int row, column;
  int phases[AXES];
  int steps;
  int part;
};

// The result's pixel for a position of the tile's phase, or -1.
__device__ int result_pixel(const HopperShape& shape, const Tile& tile, int position) {
  bool exists = position < shape.positions;
  if constexpr (!STRIDED_RESULT) return exists ? position : -1;
  u32 pixel = 0, stride = 1;
#pragma unroll
  for (int axis = 0; axis < AXES; ++axis) {
    const PositionAxis& along = shape.axes[axis];
    const int at = along.positions.divmod(position) * along.result_stride + tile.phases[axis];
    exists &= at < along.result_extent;
    pixel += at * stride;
    stride *= along.result_extent;
  }
  return exists ? int(pixel + position * stride) : -1;
}

struct Im2colWork {
  // No tap reaches some phases of a data gradient.
  static constexpr bool kHasEmptyTiles = PASS == kDataGradient;
  static constexpr bool kHasShortSteps = SHORT_LAST_LINE;

  const TensorMap &filter, &source;
  const HopperShape& shape;

  __device__ int tiles() const { return shape.tiles; }
  __device__ int prefetched_steps() const { return shape.prefetched_steps; }
  __device__ u32 short_step_period() const { return shape.source_blocks.value; }
  __device__ bool streams_result() const { return shape.streams_result; }

  // One block takes all the stride phases of a tile, because they differ in length and read the
  // same part of dy.
  template <class Visit>
  __device__ void visit_tiles(int index, Visit visit) const {
    const int phases = STRIDED_RESULT ? shape.phases : 1;
    Tile tile{.column = index};
    tile.row = shape.row_tiles.divmod(tile.column) * kConfig.rows;
    tile.part = tile.column * phases;
    tile.column *= kConfig.columns;
    for (int each = 0; each < phases; ++each, ++tile.part) {
      tile.steps = shape.source_blocks.value;
      int rest = each;
#pragma unroll
      for (int axis = 0; axis < AXES; ++axis) {
        if constexpr (STRIDED_RESULT) tile.phases[axis] = shape.axes[axis].phases.divmod(rest);
        tile.steps *= shape.axes[axis].runs[tile.phases[axis]].count;
      }
      visit(tile);
    }
  }

  __device__ auto pixels_of(const Tile& tile) const {
    return [&](int column) { return result_pixel(shape, tile, tile.column + column); };
  }

  __device__ int part_of(const Tile& tile) const { return tile.part; }
  __device__ int channel_of(const Tile& tile, int step) const {
    return shape.groups.start_of(tile.row).source_channel +
           shape.source_blocks.divmod(step) * kLine;
  }

  // The steps run over the taps of the tile's phase, and the channels within each.
  template <class Target>
  __device__ void load(const Tile& tile, int steps, Target& stages) const {
    const int first_line = blockIdx.x % kConfig.cluster * (kConfig.columns / kConfig.cluster);
    const Pixel<AXES> origin = origin_of(shape, tile.column + first_line);
    const HopperGroups::Start start = shape.groups.start_of(tile.row);
    int indices[AXES] = {};
    while (steps > 0) {
      int offsets[AXES], tap = 0;
      bool carry = true;
#pragma unroll
      for (int axis = 0; axis < AXES; ++axis) {
        const TapRun& run = shape.axes[axis].runs[tile.phases[axis]];
        offsets[axis] = run.first_offset + indices[axis] * run.offset_step;
        tap += run.first_tap + indices[axis] * run.tap_step;
        carry = carry && ++indices[axis] == run.count;
        if (carry) indices[axis] = 0;
      }
      for (int channel = 0; channel < shape.groups.source_channels && steps > 0;
           channel += kLine, --steps) {
        stages.begin_filling();
        load_im2col(stages.template at<kConfig.cluster>(kLeftBytes + first_line * kLineBytes),
                    source, start.source_channel + channel, origin, offsets);
#pragma unroll
        for (int block = 0; block < kConfig.rows / 64; ++block) {
          load_filter<kConfig.left>(stages, block * kSquareBytes, filter,
                                    start.filter_row + 64 * block, tap,
                                    start.filter_channel + channel);
        }
        stages.advance();
      }
    }
  }
};

extern "C" __global__ __launch_bounds__(kConfig.block().threads(), 1) void hopper_convolution(
    const __grid_constant__ TensorMap filter, const __grid_constant__ TensorMap source,
    float* /*partials*/, const __grid_constant__ HopperShape shape,
    const __grid_constant__ EpilogueParameters epilogue,
    const __grid_constant__ SkeletonParameters skeleton) {
  run_persistent<TileMainloop<Im2colWork>>(filter, source, Im2colWork{filter, source, shape},
                                           skeleton, epilogue);
}
