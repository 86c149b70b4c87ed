// Forward pass and data gradient of a 3x3 convolution of stride 1 on Hopper. A tile is 64 channels
// of one patch. Two producer threads fill a pipeline of halos and a pipeline of filter taps.

#include "cuda/gemm/sm90/hopper_skeleton.cuh"
#include "cuda/ops/convolution/sm90/halo_patch.cuh"
#include "cuda/ops/convolution/sm90/hopper_filter.cuh"

struct Tile {
  int row;
  Pixel<2> patch;
  int part;
};

struct HaloWork {
  const TensorMap &filter, &source;
  const HaloShape& shape;

  __device__ int tiles() const { return shape.patches * shape.row_blocks.value; }
  __device__ bool streams_result() const { return shape.streams_result; }

  __device__ Tile tile_at(int index) const {
    const int row = 64 * shape.row_blocks.divmod(index);
    return {row, patch_of(shape, index), index};
  }
  template <class Visit>
  __device__ void visit_tiles(int index, Visit visit) const {
    visit(tile_at(index));
  }

  __device__ auto pixels_of(const Tile& tile) const {
    return [this, patch = tile.patch](u32 column) {
      const int x = patch.at[0] + column % kPatchWidth, y = patch.at[1] + column / kPatchWidth;
      return x < shape.width && y < shape.height
                 ? (patch.image * shape.height + y) * shape.width + x
                 : -1;
    };
  }
  __device__ int part_of(const Tile& tile) const { return tile.part; }
};

class HaloMainloop {
  using Halos = Pipeline<kConfig.stages, kAlignedHaloBytes>;
  // One stage for each tap, so that a filter of one 64 x 64 square per tap stays resident between
  // tiles.
  using Taps = Pipeline<kHaloTaps, kSquareBytes>;
  using Scheduler = TileScheduler<1>;

 public:
  static constexpr BlockLayout kBlock = kConfig.block();
  static constexpr int kBarrierBytes = Halos::kBarrierBytes + Taps::kBarrierBytes;
  static constexpr int kProducers = 2;
  using Accumulators = Accumulator<kPatchPixels>[1];

  __device__ HaloMainloop(const HaloWork& work, const PrologueParameters& prologue, u32 shared)
      : work_(work),
        prologue_(prologue),
        halos_(shared, shared + kConfig.block().barriers()),
        taps_(shared + kConfig.block().second(),
              shared + kConfig.block().barriers() + Halos::kBarrierBytes) {}

  __device__ void initialize() const {
    halos_.initialize(kWarpgroupWarps);
    taps_.initialize(kWarpgroupWarps);
  }

  template <class Consume>
  __device__ __forceinline__ void take_roles(Scheduler scheduler, Consume consume) {
    ::take_roles(
        consume, [&] { produce_halos(scheduler, halos_); }, [&] { produce_taps(scheduler, taps_); },
        [&] { scheduler.serve(); });
  }

  __device__ void skip(const Tile&) {
    halos_.skip(blocks());
    taps_.skip(blocks() * kHaloTaps);
  }

  // One tap's wgmmas stay in flight while the next tap's are issued, so stages are released a tap
  // late.
  template <class OnIssued>
  __device__ void multiply(Accumulators& acc, const Tile& tile, int, OnIssued on_issued) {
    Barrier halo_in_flight{}, tap_in_flight{};
    for (int block = 0; block < blocks(); ++block, halos_.advance()) {
      halos_.wait_until_full();
      if constexpr (kHasPrologue) rewrite_halo(tile, block);
#pragma unroll
      for (int tap = 0; tap < kHaloTaps; ++tap, taps_.advance()) {
        const int first_pixel = tap / kHaloWindow * kHaloWidth + tap % kHaloWindow;
        const Operand<kKMajor> pixels{halos_.data() + first_pixel * kLineBytes, kHaloRowBytes};
        const bool is_first = block == 0 && tap == 0;
        taps_.wait_until_full();
        wgmma_begin();
#pragma unroll
        for (int slice = 0; slice < 4; ++slice) {
          wgmma<Element>(acc[0], Operand<kConfig.filter>{taps_.data()}.slice(slice),
                         pixels.slice(slice), slice > 0 || !is_first);
        }
        wgmma_commit();
        wgmma_wait<1>();
        if (!is_first) tap_in_flight.arrive_once_per_warp();
        if (!is_first && tap == 0) halo_in_flight.arrive_once_per_warp();
        tap_in_flight = taps_.empty();
      }
      halo_in_flight = halos_.empty();
    }
    on_issued();
    wgmma_wait<0>();
    tap_in_flight.arrive_once_per_warp();
    halo_in_flight.arrive_once_per_warp();
    acc[0].pin();
  }

 private:
  // Lines of the source's channels.
  __device__ int blocks() const { return work_.shape.source_blocks.value; }

  __device__ void rewrite_halo(const Tile& tile, int block) const {
    const HaloShape& shape = work_.shape;
    const Pixel<2> corner = halo_of(shape, tile.patch);
    const int channel = shape.groups.start_of(tile.row).source_channel + block * kLine;
    run_prologue<kHaloBytes / kLineBytes, 1>(prologue_, halos_.data(), channel, [&](u32 line) {
      const u32 y = line / kHaloWidth, x = line - y * kHaloWidth;
      return (corner.at[0] + x < shape.source_width) & (corner.at[1] + y < shape.source_height);
    });
  }

  __device__ void produce_halos(Scheduler scheduler, Halos halos) const {
    const HaloShape& shape = work_.shape;
    const Pixel<2> first = work_.tile_at(blockIdx.x).patch;
    load_box(L2Prefetch().at(0), work_.source, 0, halo_of(shape, first));
    wait_for_prior_kernels();
    scheduler.for_each<kPacingLane>([&](int index) {
      const Tile tile = work_.tile_at(index);
      const int first_channel = shape.groups.start_of(tile.row).source_channel;
      for (int channel = 0; channel < shape.groups.source_channels;
           channel += kLine, halos.advance()) {
        halos.begin_filling(kHaloBytes);
        load_box(halos.at(0), work_.source, first_channel + channel, halo_of(shape, tile.patch));
      }
    });
  }

  __device__ void produce_taps(Scheduler scheduler, Taps taps) const {
    const HaloShape& shape = work_.shape;
    wait_for_prior_kernels();
    int loaded_row = -1;
    scheduler.for_each<kOneLane>([&](int index) {
      const int row = work_.tile_at(index).row;
      const bool resident = row == loaded_row && blocks() == 1;
      loaded_row = row;
      const HopperGroups::Start start = shape.groups.start_of(row);
      for (int channel = 0; channel < shape.groups.source_channels; channel += kLine) {
        for (int tap = 0; tap < kHaloTaps; ++tap, taps.advance()) {
          taps.begin_filling(resident ? 0 : kSquareBytes);
          if (resident) continue;
          load_filter<kConfig.filter>(taps, 0, work_.filter, start.filter_row,
                                      stored_tap(shape, tap), start.filter_channel + channel);
        }
      }
    });
  }

  const HaloWork& work_;
  const PrologueParameters& prologue_;
  Halos halos_;
  Taps taps_;
};

extern "C" __global__ __launch_bounds__(kConfig.block().threads(), 1) void halo_convolution(
    const __grid_constant__ TensorMap filter, const __grid_constant__ TensorMap source,
    float* /*partials*/, const __grid_constant__ HaloShape shape,
    const __grid_constant__ EpilogueParameters epilogue,
    const __grid_constant__ SkeletonParameters skeleton) {
  run_persistent<HaloMainloop>(filter, source, HaloWork{filter, source, shape}, skeleton, epilogue);
}
