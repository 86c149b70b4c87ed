// Forward pass and data gradient of a 3x3 convolution of stride 1 on Hopper. A tile is 64 channels
// of one patch. Two producer threads fill a pipeline of halos and a pipeline of filter taps, and
// two warpgroups work ping-pong on alternate tiles. Macros: STAGES (of halos), PATCH_HEIGHT.

#include "cuda/gemm/sm90/hopper_pixel_writer.cuh"
#include "cuda/ops/convolution/sm90/halo_patch.cuh"
#include "cuda/ops/convolution/sm90/hopper_filter.cuh"

using Halos = Pipeline<STAGES, kAlignedHaloBytes>;
// One stage for each tap, so that a filter of one 64 x 64 square per tap stays resident between
// tiles.
using Taps = Pipeline<kHaloTaps, kSquareBytes>;
using Left = Operand<kFilterOrder>;
using Accumulators = Accumulator<kPatchPixels>;

// Calls visit(first row, patch) for this block's tiles in order.
template <class Visit>
__device__ void for_each_tile(const HaloShape& shape, Visit visit) {
  const int tiles = shape.patches * shape.row_blocks.value;
  for (int index = blockIdx.x; index < tiles; index += gridDim.x) {
    int patch = index;
    const int row = 64 * shape.row_blocks.divmod(patch);
    visit(row, patch_of(shape, patch));
  }
}

__device__ void produce_halos(const TensorMap& source, const HaloShape& shape, Halos halos) {
  const Pixel<2> first = patch_of(shape, shape.row_blocks.quotient(blockIdx.x));
  load_box(L2Prefetch().at(0), source, 0, halo_of(shape, first));
  wait_for_prior_kernels();
  for_each_tile(shape, [&](int row, Pixel<2> patch) {
    const int first_channel = shape.groups.start_of(row).source_channel;
    for (int channel = 0; channel < shape.groups.source_channels;
         channel += kLine, halos.advance()) {
      halos.begin_filling(kHaloBytes);
      load_box(halos.at(0), source, first_channel + channel, halo_of(shape, patch));
    }
  });
}

__device__ void produce_taps(const TensorMap& filter, const HaloShape& shape, Taps taps) {
  wait_for_prior_kernels();
  int loaded_row = -1;
  for_each_tile(shape, [&](int row, Pixel<2>) {
    const bool resident = row == loaded_row && shape.source_blocks.value == 1;
    loaded_row = row;
    const HopperGroups::Start start = shape.groups.start_of(row);
    for (int channel = 0; channel < shape.groups.source_channels; channel += kLine) {
      for (int tap = 0; tap < kHaloTaps; ++tap, taps.advance()) {
        taps.begin_filling(resident ? 0 : kSquareBytes);
        if (resident) continue;
        load_filter(taps, 0, filter, start.filter_row, stored_tap(shape, tap),
                    start.filter_channel + channel);
      }
    }
  });
}

// One tap's wgmmas stay in flight while the next tap's are issued, so stages are released a tap
// late.
__device__ void multiply(Accumulators& acc, int blocks, Halos& halos, Taps& taps,
                         const PingPong& ping_pong, int warpgroup) {
  Barrier halo_in_flight{}, tap_in_flight{};
  for (int block = 0; block < blocks; ++block, halos.advance()) {
    halos.wait_until_full();
#pragma unroll
    for (int tap = 0; tap < kHaloTaps; ++tap, taps.advance()) {
      const int first_pixel = tap / kHaloWindow * kHaloWidth + tap % kHaloWindow;
      const Operand<kKMajor> pixels{halos.data() + first_pixel * kLineBytes, kHaloRowBytes};
      const bool is_first = block == 0 && tap == 0;
      taps.wait_until_full();
      wgmma_begin();
#pragma unroll
      for (int slice = 0; slice < 4; ++slice) {
        wgmma<Element>(acc, Left{taps.data()}.slice(slice), pixels.slice(slice),
                       slice > 0 || !is_first);
      }
      wgmma_commit();
      wgmma_wait<1>();
      if (!is_first) tap_in_flight.arrive_once_per_warp();
      if (!is_first && tap == 0) halo_in_flight.arrive_once_per_warp();
      tap_in_flight = taps.empty();
    }
    halo_in_flight = halos.empty();
  }
  ping_pong.pass_on(warpgroup);
  wgmma_wait<0>();
  tap_in_flight.arrive_once_per_warp();
  halo_in_flight.arrive_once_per_warp();
  acc.pin();
}

__device__ void consume(const HaloShape& shape, PixelWriter writer, Halos halos, Taps taps,
                        PingPong ping_pong, int warpgroup) {
  wait_for_prior_kernels();
  const int blocks = shape.source_blocks.value;
  int visited = 0;
  Accumulators acc[1];
  for_each_tile(shape, [&](int row, Pixel<2> patch) {
    if (visited++ % 2 != warpgroup) {
      halos.skip(blocks);
      taps.skip(blocks * kHaloTaps);
      return;
    }
    const auto pixel_of = [&](u32 column) {
      const int x = patch.at[0] + column % kPatchWidth, y = patch.at[1] + column / kPatchWidth;
      return x < shape.width && y < shape.height
                 ? (patch.image * shape.height + y) * shape.width + x
                 : -1;
    };
    writer.prefetch(acc, row, pixel_of);
    ping_pong.take(warpgroup);
    multiply(acc[0], blocks, halos, taps, ping_pong, warpgroup);
    writer.write(acc, row, pixel_of);
  });
}

extern "C" __global__ __launch_bounds__(3 * kWarpgroupThreads, 1) void halo_convolution(
    const __grid_constant__ TensorMap filter, const __grid_constant__ TensorMap source,
    float* /*partials*/, const __grid_constant__ HaloShape shape,
    const __grid_constant__ EpilogueParameters epilogue) {
  const u32 shared = aligned_shared_memory();
  const u32 staging = shared + Halos::kDataBytes + Taps::kDataBytes;
  const u32 barriers = staging + PixelWriter::kSharedBytes;
  const Halos halos(shared, barriers);
  const Taps taps(shared + Halos::kDataBytes, barriers + Halos::kBarrierBytes);
  const PingPong ping_pong(barriers + Halos::kBarrierBytes + Taps::kBarrierBytes);
  if (threadIdx.x == 0) {
    prefetch_map(filter);
    prefetch_map(source);
    halos.initialize(kWarpgroupWarps);
    taps.initialize(kWarpgroupWarps);
    ping_pong.initialize();
  }
  publish_barriers();

  const int warp = warp_index();
  if (warp >= 2 * kWarpgroupWarps) {
    take_producer_registers();
    if (warp == 2 * kWarpgroupWarps && elect_lane()) produce_halos(source, shape, halos);
    if (warp == 2 * kWarpgroupWarps + 1 && elect_lane()) produce_taps(filter, shape, taps);
  } else {
    take_consumer_registers();
    const int warpgroup = warp / kWarpgroupWarps;
    const PixelWriter writer(staging, warpgroup, Epilogue(epilogue, shape.streams_result));
    consume(shape, writer, halos, taps, ping_pong, warpgroup);
  }
}
