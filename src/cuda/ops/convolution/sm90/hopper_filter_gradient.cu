// Filter gradient of a channels-last convolution on Hopper, as an implicit GEMM. A block sums one
// tile over one part of the positions, 64 to a step. The tile's rows are filters, read from dy, and
// a warpgroup has 64 of them. Its columns are panels of x, read through im2col.
//
// Macro: CONFIG, a HopperConfig.

#include "cuda/gemm/sm90/hopper_single_tile.cuh"
#include "cuda/ops/convolution/sm90/hopper_filter_writer.cuh"
#include "cuda/ops/convolution/sm90/hopper_positions.cuh"

constexpr HopperConfig kConfig CONFIG;
constexpr int kPanels = kConfig.columns / 64;

struct Share {
  int filter, first_panel, split;
  Range steps;
};

// Neighbouring blocks have the same positions: the hardware merges their loads of the same lines.
__device__ Share share_of_block(const HopperShape& shape) {
  int split = blockIdx.x;
  const int filter = shape.row_tiles.divmod(split) * kConfig.rows;
  const int first_panel = shape.column_tiles.divmod(split) * kPanels;
  return {filter, first_panel, split,
          Range::part((shape.positions + 63) / 64, split, shape.splits)};
}

// A stage holds the squares of dy, then those of x.
struct FilterWork {
  static constexpr BlockLayout kBlock = kConfig.block();
  static constexpr int kMulticast = kConfig.cluster;
  static constexpr int kColumns = kConfig.columns, kSlices = 4;

  const TensorMap &gradient, &source;
  float* partials;
  const HopperShape& shape;
  const EpilogueParameters& epilogue;
  Share share = share_of_block(shape);

  __device__ int steps() const { return share.steps.count; }

  // Panels past the filter's end wrap around here, and the writer drops their accumulators. The
  // loads are streaming, which leaves L2 to the partial sums.
  template <class Target>
  __device__ void load(int steps, Target& stages) const {
    const int first_line = blockIdx.x % kMulticast * (64 / kMulticast);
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
      for (int block = 0; block < kBlock.consumers; ++block) {
        load_box(stages.at(block * kSquareBytes).streaming(), gradient, share.filter + 64 * block,
                 0, position);
      }
#pragma unroll
      for (int panel = 0; panel < kPanels; ++panel) {
        load_im2col(stages
                        .template at<kMulticast>((kBlock.consumers + panel) * kSquareBytes +
                                                 first_line * kLineBytes)
                        .streaming(),
                    source, channels[panel], origin, offsets[panel]);
      }
    }
  }

  __device__ static Operand<kMnMajor> left(u32 stage, int warpgroup) {
    return {stage + warpgroup * kSquareBytes};
  }
  __device__ static Operand<kMnMajor> right(u32 stage, int) {
    return {stage + kBlock.consumers * kSquareBytes};
  }

  __device__ void finish(const Accumulator<kColumns>& acc, u32 shared, int warpgroup) const {
    const FilterWriter<kConfig.rows, kPanels, kBlock.consumer_threads()> writer(
        shared, partials, shape.rows, shape.taps, shape.groups.source_channels);
    static_assert(decltype(writer)::kSharedBytes <= kBlock.barriers());
    const auto panel_of = [&](int panel) {
      int tap = share.first_panel + panel;
      const int channel = 64 * shape.source_blocks.divmod(tap);
      return FilterPanel{shape.flips ? shape.taps - 1 - tap : tap, channel};
    };
    writer.lay_out(acc, 64 * warpgroup, 0);
    writer.write(share.split, share.filter, panel_of, Epilogue(epilogue));
  }
};

extern "C" __global__ __launch_bounds__(kConfig.block().threads(), 1) void hopper_filter_gradient(
    const __grid_constant__ TensorMap gradient, const __grid_constant__ TensorMap source,
    float* partials, const __grid_constant__ HopperShape shape,
    const __grid_constant__ EpilogueParameters epilogue) {
  run_single_tile<FilterWork>(gradient, source, partials, shape, epilogue);
}
