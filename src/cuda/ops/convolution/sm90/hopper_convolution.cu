// Forward pass and data gradient of a channels-last convolution on Hopper, as an implicit GEMM. A
// persistent block's producer thread fills a pipeline of stages with TMA, and two warpgroups work
// ping-pong on alternate tiles.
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
// Macros: PASS, STRIDED_RESULT, TILE_ROWS, TILE_COLUMNS, STAGES, CLUSTER, and SHORT_LAST_LINE if a
// pixel's last line is at least half empty. The blocks of a cluster have neighbouring row tiles of
// the same columns, and each multicasts a part of the right operand.

#include "cuda/gemm/sm90/hopper_pixel_writer.cuh"
#include "cuda/ops/convolution/common/pass.cuh"
#include "cuda/ops/convolution/sm90/hopper_filter.cuh"
#include "cuda/ops/convolution/sm90/hopper_positions.cuh"

constexpr int kRowBlocks = TILE_ROWS / 64;
constexpr int kLeftBytes = kRowBlocks * kSquareBytes;

using Accumulators = Accumulator<TILE_COLUMNS>[kRowBlocks];
// A stage holds the left operand's squares, then the right operand.
using Stages = Pipeline<STAGES, kLeftBytes + TILE_COLUMNS * kLineBytes>;

struct Tile {
  int row, column;
  int phases[AXES];
  int steps;
};

// Visits this block's tiles below `end`, in order. One block takes all the stride phases of a tile,
// because they differ in length and read the same part of dy.
template <class Visit>
__device__ void for_each_tile(const HopperShape& shape, int end, Visit visit) {
  const int phases = STRIDED_RESULT ? shape.phases : 1;
  for (int index = blockIdx.x; index < end; index += gridDim.x) {
    Tile tile{.column = index};
    tile.row = shape.row_tiles.divmod(tile.column) * TILE_ROWS;
    tile.column *= TILE_COLUMNS;
    for (int each = 0; each < phases; ++each) {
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
}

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

// Loads a tile's first `steps` steps: the taps of its phase, and the channels within each.
template <class Target>
__device__ void load_steps(const TensorMap& filter, const TensorMap& source,
                           const HopperShape& shape, const Tile& tile, int steps, Target& stages) {
  const int first_line = blockIdx.x % CLUSTER * (TILE_COLUMNS / CLUSTER);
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
      load_im2col(stages.template at<CLUSTER>(kLeftBytes + first_line * kLineBytes), source,
                  start.source_channel + channel, origin, offsets);
#pragma unroll
      for (int block = 0; block < kRowBlocks; ++block) {
        load_filter(stages, block * kSquareBytes, filter, start.filter_row + 64 * block, tap,
                    start.filter_channel + channel);
      }
      stages.advance();
    }
  }
}

__device__ void produce(const TensorMap& filter, const TensorMap& source, const HopperShape& shape,
                        Stages stages) {
  int to_prefetch = shape.prefetched_steps;
  for_each_tile(shape, min(shape.tiles, to_prefetch * gridDim.x), [&](const Tile& tile) {
    L2Prefetch prefetch;
    load_steps(filter, source, shape, tile, min(tile.steps, to_prefetch), prefetch);
    to_prefetch -= tile.steps;
  });
  wait_for_prior_kernels();
  for_each_tile(shape, shape.tiles, [&](const Tile& tile) {
    load_steps(filter, source, shape, tile, tile.steps, stages);
  });
  if constexpr (CLUSTER > 1) stages.drain();
}

__device__ void consume(const HopperShape& shape, PixelWriter writer, Stages stages,
                        PingPong ping_pong, int warpgroup) {
  wait_for_prior_kernels();
  int visited = 0;
  Accumulators acc;
  for_each_tile(shape, shape.tiles, [&](const Tile& tile) {
    if (visited++ % 2 != warpgroup) return stages.skip(tile.steps);
    const auto pixel_of = [&](int column) {
      return result_pixel(shape, tile, tile.column + column);
    };
    writer.prefetch(acc, tile.row, pixel_of);
    ping_pong.take(warpgroup);
    u32 line = 0;  // Of the tap.
    consume_stages<CLUSTER>(
        stages, tile.steps,
        [&](u32 data, bool is_first) {
          const bool ends_tap = ++line == shape.source_blocks.value;
          if (ends_tap) line = 0;
          if (SHORT_LAST_LINE && ends_tap) {
            multiply_stage<Element, kFilterOrder, kKMajor, 2>(acc, data, data + kLeftBytes,
                                                              is_first);
          } else {
            multiply_stage<Element, kFilterOrder, kKMajor>(acc, data, data + kLeftBytes, is_first);
          }
        },
        [&] { ping_pong.pass_on(warpgroup); });
#pragma unroll
    for (auto& block : acc) {
      block.pin();
      if (PASS == kDataGradient && tile.steps == 0) block = {};  // No tap reaches this phase.
    }
    writer.write(acc, tile.row, pixel_of);
  });
}

extern "C" __global__ __launch_bounds__(3 * kWarpgroupThreads, 1) void hopper_convolution(
    const __grid_constant__ TensorMap filter, const __grid_constant__ TensorMap source,
    float* /*partials*/, const __grid_constant__ HopperShape shape,
    const __grid_constant__ EpilogueParameters epilogue) {
  run_specialized_block<Stages, CLUSTER, 1>(
      filter, source, PixelWriter::kSharedBytes,
      [&](const Stages& stages) { produce(filter, source, shape, stages); },
      [&](const Stages& stages, const PingPong& ping_pong, u32 staging, int warpgroup) {
        const PixelWriter writer(staging, warpgroup, Epilogue(epilogue, shape.streams_result));
        consume(shape, writer, stages, ping_pong, warpgroup);
      });
}
