// Filter gradient of a channels-last convolution on Hopper, as an implicit GEMM. A block sums one
// tile over one part of the positions, 64 to a step. The tile's rows are filters, read from dy, and
// a warpgroup has 64 of them. Its columns are panels of x, read through im2col.
//
// Macros: TILE_ROWS, TILE_COLUMNS, STAGES, CLUSTER. The blocks of a cluster have neighbouring row
// tiles of the same columns, and each multicasts a part of x.

#include "cuda/ops/convolution/sm90/hopper_filter_writer.cuh"
#include "cuda/ops/convolution/sm90/hopper_positions.cuh"

constexpr int kConsumers = TILE_ROWS / 64;
constexpr int kConsumerThreads = kConsumers * kWarpgroupThreads;
constexpr int kPanels = TILE_COLUMNS / 64;

// A stage holds the squares of dy, then those of x.
using Stages = Pipeline<STAGES, (kConsumers + kPanels) * kSquareBytes>;

struct Share {
  int filter, first_panel, split;
  Range steps;
};

// Neighbouring blocks have the same positions: the hardware merges their loads of the same lines.
__device__ Share share_of_block(const HopperShape& shape) {
  int split = blockIdx.x;
  const int filter = shape.row_tiles.divmod(split) * TILE_ROWS;
  const int first_panel = shape.column_tiles.divmod(split) * kPanels;
  return {filter, first_panel, split,
          Range::part((shape.positions + 63) / 64, split, shape.splits)};
}

// Panels past the filter's end wrap around here, and the writer drops their accumulators. The loads
// are streaming, which leaves L2 to the partial sums.
template <class Target>
__device__ void load_steps(const TensorMap& gradient, const TensorMap& source,
                           const HopperShape& shape, const Share& share, int steps,
                           Target&& stages) {
  const int first_line = blockIdx.x % CLUSTER * (64 / CLUSTER);
  const int first_channel = shape.groups.start_of(share.filter).source_channel;
  int channels[kPanels], offsets[kPanels][AXES];
#pragma unroll
  for (int panel = 0; panel < kPanels; ++panel) {
    int tap = share.first_panel + panel;
    channels[panel] = first_channel + 64 * shape.source_blocks.divmod(tap);
    offsets_of(shape, tap, offsets[panel]);
  }
  for (int step = 0; step < steps; ++step, stages.advance()) {
    const int position = 64 * (share.steps.first + step);
    const Pixel<AXES> origin = origin_of(shape, position + first_line);
    stages.begin_filling();
#pragma unroll
    for (int block = 0; block < kConsumers; ++block) {
      load_box(stages.at(block * kSquareBytes).streaming(), gradient, share.filter + 64 * block, 0,
               position);
    }
#pragma unroll
    for (int panel = 0; panel < kPanels; ++panel) {
      load_im2col(
          stages.template at<CLUSTER>((kConsumers + panel) * kSquareBytes + first_line * kLineBytes)
              .streaming(),
          source, channels[panel], origin, offsets[panel]);
    }
  }
}

extern "C" __global__ __launch_bounds__(kConsumerThreads + 32, 1) void hopper_filter_gradient(
    const __grid_constant__ TensorMap gradient, const __grid_constant__ TensorMap source,
    float* partials, const __grid_constant__ HopperShape shape,
    const __grid_constant__ EpilogueParameters epilogue) {
  const u32 shared = aligned_shared_memory();
  Stages stages(shared, shared + Stages::kDataBytes);
  if (threadIdx.x == 0) {
    prefetch_map(gradient);
    prefetch_map(source);
    stages.initialize(CLUSTER * kConsumers * kWarpgroupWarps);
  }
  publish_barriers<CLUSTER>();

  const Share share = share_of_block(shape);
  const int warpgroup = warp_index() / kWarpgroupWarps;
  if (warpgroup == kConsumers) {
    if (!elect_lane()) return;
    load_steps(gradient, source, shape, share, 1, L2Prefetch());
    wait_for_prior_kernels();
    load_steps(gradient, source, shape, share, share.steps.count, stages);
    if constexpr (CLUSTER > 1) stages.drain();
    return;
  }

  wait_for_prior_kernels();
  Accumulator<TILE_COLUMNS> acc;
  const auto multiply_stage = [&](u32 data, bool is_first) {
    wgmma_begin();
    const Operand<kMnMajor> left{data + warpgroup * kSquareBytes};
    const Operand<kMnMajor> right{data + kConsumers * kSquareBytes};
#pragma unroll
    for (int slice = 0; slice < 4; ++slice) {
      wgmma<Element>(acc, left.slice(slice), right.slice(slice), slice > 0 || !is_first);
    }
    wgmma_commit();
  };
  consume_stages<CLUSTER>(stages, share.steps.count, multiply_stage, [] {});
  acc.pin();

  const FilterWriter<TILE_ROWS, kPanels, kConsumerThreads> writer(
      shared, partials, shape.rows, shape.taps, shape.groups.source_channels);
  const auto panel_of = [&](int panel) {
    int tap = share.first_panel + panel;
    const int channel = 64 * shape.source_blocks.divmod(tap);
    return FilterPanel{shape.flips ? shape.taps - 1 - tap : tap, channel};
  };
  writer.lay_out(acc, 64 * warpgroup, 0);
  writer.write(share.split, share.filter, panel_of, Epilogue(epilogue));
}
