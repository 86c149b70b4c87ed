// Hopper's mover for toeplitz_plain.cuh, channels last. A block has only one 32-byte sector of each
// position. Ordinary loads and stores would cost the shared-memory pipeline a cycle per sector, as
// many cycles as the filters need. TMA costs it none.
//
// A warp moves one row of each tile, 64 positions of 16 channels, through buffers of its own. Rows
// never straddle two sequences, and TMA supplies the gaps' zeros.
#include "cuda/device/tma.cuh"
#include "cuda/device/wgmma.cuh"
#include "cuda/ops/causal/toeplitz_plain.cuh"

class TmaMover {
 public:
  __device__ TmaMover(const SectorMaps& maps, const TimeWalk& walk, u32 first_channel)
      : maps_(maps), walk_(walk), first_channel_(first_channel), warp_(warp_index()) {
    if (lane() == 0) full().initialize(1);
    publish_shared_writes();
    __syncwarp();
  }

  __device__ static int channel_of_warp(int warp) { return warp; }

  __device__ void fetch(int start) const {
    if (!elect_lane()) return;
    full().arrive_expecting(kInputs * kRowBytes);
#pragma unroll
    for (int input = 0; input < kInputs; ++input) {
      const Corner at = corner(input_start(input, start));
      load_box(Destination<1>{buffer(1 + input), full()}, maps_.inputs[input], first_channel_,
               at.position, at.sample);
    }
  }

  __device__ void deliver() {
    full().wait(parity_);
    parity_ ^= 1;
#pragma unroll
    for (int input = 0; input < kInputs; ++input) {
      transpose([&](int vector) { return position_address(buffer(1 + input), vector); },
                [&](int vector) { return channel_address(input, vector); });
    }
  }

  __device__ void store(int start) {
    wait_until_stores_have_read();
    __syncwarp();
    transpose([&](int vector) { return channel_address(0, vector); },
              [&](int vector) { return position_address(buffer(0), vector); });
    unsent_ = corner(start);
  }

  __device__ void send() const {
    publish_shared_writes();
    __syncwarp();
    if (lane() == 0 && unsent_.position >= 0) {
      store_box(maps_.output, buffer(0), first_channel_, unsent_.position, unsent_.sample);
    }
    __syncwarp();
  }

  __device__ void finish() const { wait_until_stores_have_written(); }

 private:
  static constexpr int kSectorBytes = CHANNELS * sizeof(T);
  static constexpr int kRowBytes = kRowVectors * kVector * kSectorBytes;
  static constexpr int kBuffers = 1 + kInputs;  // The first is for the results.
  static_assert(CHANNELS * kRowVectors == kToeplitzVectors && kRowBytes == kSectorRowBytes);

  struct Corner {
    int position, sample;
  };
  __device__ Corner corner(int start) const {
    int sample = start + warp_ * kRowVectors + walk_.gap;
    const int vector = walk_.pitch.divmod(sample) - walk_.gap;
    return {vector * kVector, sample};
  }

  // The buffers follow the channels' data, and the barriers follow them.
  __device__ u32 buffer(int index) const {
    const u32 first = (shared_address(&data_of_warp(CHANNELS)) + 255) & ~255u;
    return first + (index * CHANNELS + warp_) * kRowBytes;
  }
  __device__ Barrier full() const {
    return {buffer(kBuffers) - warp_ * kRowBytes + warp_ * Barrier::kBytes};
  }

  // A matrix has 8 positions of 8 channels. These are this lane's rows of it, on either side. TMA's
  // swizzle swaps the halves of a sector in every other 128 bytes.
  __device__ static u32 position_address(u32 row, int vector) {
    const int half = (lane() / 8 ^ lane() / 4) % 2;
    return row + (vector * kVector + lane() % 8) * kSectorBytes + half * sizeof(Packed);
  }
  __device__ u32 channel_address(int input, int vector) const {
    return shared_address(&new_vector(lane() % CHANNELS, input, warp_ * kRowVectors + vector));
  }

  template <class From, class To>
  __device__ static void transpose(From from, To to) {
    u32 matrices[kRowVectors / 2][4];
#pragma unroll
    for (int i = 0; i < kRowVectors / 2; ++i)
      load_matrices<true>(matrices[i], from(2 * i + lane() / 16));
#pragma unroll
    for (int i = 0; i < kRowVectors / 2; ++i) store_matrices(to(2 * i + lane() / 16), matrices[i]);
  }

  const SectorMaps& maps_;
  const TimeWalk& walk_;
  int first_channel_, warp_;
  int parity_ = 0;
  Corner unsent_{-1, 0};  // A negative position lies in a gap.
};

extern "C" __global__ void __launch_bounds__(kThreads, BLOCKS)
    hopper_causal(const __grid_constant__ Operands p, const __grid_constant__ TimeWalk walk,
                  const __grid_constant__ SectorMaps maps) {
  const BlockWork work(p, walk);
  TmaMover mover(maps, walk, work.first_channel);
  stream_part(p, walk, work, mover);
}
