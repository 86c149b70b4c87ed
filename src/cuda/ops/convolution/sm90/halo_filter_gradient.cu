// Filter gradient of a 3x3 convolution of stride 1 on Hopper. A block sums 64 filters by 64
// channels by all nine taps over one part of the patches. Each of three warpgroups has a row of
// the window: its three taps are the three panels of one wgmma operand, a pixel apart in the halo.
// The patch's height is even.

#include "cuda/device/nan.cuh"
#include "cuda/gemm/sm90/hopper_single_tile.cuh"
#include "cuda/ops/convolution/common/pixel_sum.cuh"
#include "cuda/ops/convolution/sm90/halo_patch.cuh"
#include "cuda/ops/convolution/sm90/hopper_filter_writer.cuh"

constexpr int kConsumerThreads = kConfig.block().consumer_threads();

struct Share {
  int filter, channel, split;
  Range patches;
};

__device__ Share share_of_block(const HaloShape& shape) {
  int split = blockIdx.x / kConfig.cluster;
  const int filter = 64 * shape.row_blocks.divmod(split);
  const int channel = 64 * shape.source_blocks.divmod(split);
  const int part = split * kConfig.cluster + blockIdx.x % kConfig.cluster;
  return {filter, channel, split, Range::part(shape.patches, part, shape.parts)};
}

// Whether the halos hold an infinity or a NaN, in the elements that this thread checks.
__device__ bool meets_infinity(const PixelSum& p, const HaloShape& shape, const Share& share) {
  constexpr int kHaloPixels = kHaloBytes / kLineBytes,
                kPixelsAtOnce = kConsumerThreads / kLineElements;
  const int in_group = share.channel + threadIdx.x % kLineElements;
  if (in_group >= p.group_channels) return false;
  const int channel = shape.groups.start_of(share.filter).source_channel + in_group;
  float zero = 0;
  for (int step = 0; step < share.patches.count; ++step) {
    const Pixel<2> halo = halo_of(shape, patch_of(shape, share.patches.first + step));
#pragma unroll 4
    for (int i = threadIdx.x / kLineElements; i < kHaloPixels; i += kPixelsAtOnce) {
      const Point point{
          halo.image, channel, {0, halo.at[1] + i / kHaloWidth, halo.at[0] + i % kHaloWidth}};
      zero += 0 * element_at(p.x, p.x_strides, p.x_extents, point);
    }
  }
  return zero != 0;
}

// Recomputes one of the block's accumulators, without the pixels by which its patches overhang the
// image.
__device__ float sum_again(const PixelSum& p, const HaloShape& shape, const Share& share, int row,
                           int column) {
  const int tap = stored_tap(shape, column / kLineElements);
  const Point element{share.filter + row,
                      share.channel + column % kLineElements,
                      {0, tap / kHaloWindow, tap % kHaloWindow}};
  if (element.image >= shape.rows || element.channel >= p.group_channels) return 0;
  float sum = 0;
  for (int step = 0; step < share.patches.count && !isnan(sum); ++step) {
    const Pixel<2> patch = patch_of(shape, share.patches.first + step);
#pragma unroll 4
    for (int i = 0; i < kPatchPixels; ++i) {
      const int x = patch.at[0] + i % kPatchWidth, y = patch.at[1] + i / kPatchWidth;
      if (x < shape.width && y < shape.height)
        sum += term_of(p, element, {patch.image, 0, {0, y, x}});
    }
  }
  return sum;
}

struct HaloFilterWork {
  static constexpr BlockLayout kBlock = kConfig.block();
  static constexpr int kMulticast = 1;
  static constexpr int kColumns = kHaloWindow * kLineElements;
  static constexpr int kSlices = kPatchPixels / kInstructionK;

  const TensorMap &gradient, &source;
  float* partials;
  const HaloShape& shape;
  const EpilogueParameters& epilogue;
  const PixelSum& operands;
  Share share = share_of_block(shape);

  __device__ int steps() const { return share.patches.count; }

  // The loads are streaming, which leaves L2 to the partial sums. The halo comes first in a stage:
  // compute-sanitizer takes its overlapping panels for consecutive ones, and would see them leave
  // shared memory if they came last.
  template <class Target>
  __device__ void load(int patches, Target& stages) const {
    const int channel = shape.groups.start_of(share.filter).source_channel + share.channel;
    for (int step = 0; step < patches; ++step, stages.advance()) {
      const Pixel<2> patch = patch_of(shape, share.patches.first + step);
      stages.begin_filling(kPatchPixels * kLineBytes + kHaloBytes);
      load_box(stages.at(kAlignedHaloBytes).streaming(), gradient, share.filter, patch);
      load_box(stages.at(0).streaming(), source, channel, halo_of(shape, patch));
    }
  }

  __device__ static Operand<kMnMajor> left(u32 stage, int) { return {stage + kAlignedHaloBytes}; }
  __device__ static Operand<kMnMajor> right(u32 stage, int window_row) {
    return {stage + window_row * kHaloRowBytes, kHaloRowBytes, kLineBytes};
  }

  __device__ void finish(const Accumulator<kColumns>& acc, u32 shared, int window_row) const {
    const FilterWriter<64, kHaloTaps, kConsumerThreads, kConfig.cluster> writer(
        shared, partials, shape.rows, kHaloTaps, shape.groups.source_channels);
    static_assert(decltype(writer)::kSharedBytes <= kBlock.barriers());
    const auto panel_of = [&](int tap) {
      return FilterPanel{stored_tap(shape, tap), share.channel};
    };
    const bool overhangs =
        shape.width % kPatchWidth != 0 || shape.height % kConfig.patch_height != 0;
    const bool is_suspect = writer.any(overhangs && has_nan<kColumns / 2>(acc.at));
    writer.put(acc, 0, window_row * kColumns);
    // Mixed precision often overflows in dy alone, which needs no repair.
    if (is_suspect && writer.any(meets_infinity(operands, shape, share))) {
      writer.replace_nans(
          [&](int row, int column) { return sum_again(operands, shape, share, row, column); });
    }
    writer.sync_cluster();
    writer.write(share.split, share.filter, panel_of, Epilogue(epilogue));
  }
};

extern "C" __global__ __launch_bounds__(kConfig.block().threads(), 1) void halo_filter_gradient(
    const __grid_constant__ TensorMap gradient, const __grid_constant__ TensorMap source,
    float* partials, const __grid_constant__ HaloShape shape,
    const __grid_constant__ EpilogueParameters epilogue,
    const __grid_constant__ PixelSum operands) {
  run_single_tile<HaloFilterWork>(gradient, source, partials, shape, epilogue, operands);
}
