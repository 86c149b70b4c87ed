// The portable movers of toeplitz_plain.cuh. A block's next tile waits in registers while the warps
// work on this one.
#include "cuda/ops/causal/toeplitz_plain.cuh"

#if !CHANNELS_LAST

// A block is one warp, and has one channel.
class RegisterMover {
 public:
  __device__ RegisterMover(const Operands& p, const TimeWalk& walk, u32 channel)
      : line_(p, walk, channel) {}

  __device__ static int channel_of_warp(int /*warp*/) { return 0; }

  __device__ void fetch(int start) {
    for_each_vector([&](int input, int round) {
      fetched_[input][round] = line_[input_start(input, start) + slot(round)].load(input);
    });
  }

  __device__ void deliver() const {
    for_each_vector(
        [&](int input, int round) { new_vector(0, input, slot(round)) = fetched_[input][round]; });
  }

  __device__ void store(int start) const {
#pragma unroll
    for (int round = 0; round < kRounds; ++round) {
      line_[start + slot(round)].store(0, new_vector(0, 0, slot(round)));
    }
  }

  __device__ void send() const {}
  __device__ void finish() const {}

 private:
  __device__ static int slot(int round) { return round * kWarpLanes + lane(); }

  template <class Visit>
  __device__ static void for_each_vector(Visit visit) {
#pragma unroll
    for (int i = 0; i < kInputs * kRounds; ++i) visit(i % kInputs, i / kInputs);
  }

  Line line_;
  Packed fetched_[kInputs][kRounds];
};

#else

// A block has a warp for each of 16 channels, which fill one sector of each position. A thread
// transposes 4 positions of 8 channels.
class RegisterMover {
 public:
  __device__ RegisterMover(const Operands& p, const TimeWalk& walk, u32 first_channel)
      : line_(p, walk, first_channel + group() * kVector),
        has_channels_(first_channel + group() * kVector < p.channels) {}

  // Channels c and c + 8 are neighbours in shared memory, so that they can start 16 banks apart.
  __device__ static int channel_of_warp(int warp) {
    return warp / kGroups + warp % kGroups * kVector;
  }

  __device__ void fetch(int start) {
#pragma unroll
    for (int input = 0; input < kInputs; ++input) {
      const VectorPlace place = line_[input_start(input, start) + slot()];
      for_each_position(place.input(input), place.extent(), [&](int i, bool exists, Packed* from) {
        fetched_[input][i] = load_with_line(exists, from);
      });
    }
  }

  __device__ void deliver() const {
#pragma unroll
    for (int i = 0; i < kInputs * kVector; ++i) {
      const int input = i / kVector, channel = i % kVector;
      const auto pair = [&](const Packed* rows) {
        return pick(rows[0].words[channel / 2], rows[1].words[channel / 2], channel % 2);
      };
      column(channel, input) = {pair(fetched_[input]), pair(fetched_[input] + 2)};
    }
  }

  __device__ void store(int start) const {
    Column columns[kVector];
#pragma unroll
    for (int channel = 0; channel < kVector; ++channel) columns[channel] = column(channel, 0);
    const auto place = line_[start + slot()];
    for_each_position(place.output(0), place.extent(), [&](int i, bool exists, Packed* to) {
      Packed row;
#pragma unroll
      for (int word = 0; word < kVector / 2; ++word) {
        const Column* two = columns + 2 * word;
        row.words[word] = pick(two[0].words[i / 2], two[1].words[i / 2], i % 2);
      }
      store_whole(exists, to, row);
    });
  }

  __device__ void send() const {}
  __device__ void finish() const {}

 private:
  static constexpr int kGroups = CHANNELS / kVector, kPositions = 4;
  using Column = StagedVector<T, kPositions>;

  __device__ static int group() { return threadIdx.x % kGroups; }
  __device__ static int half() { return threadIdx.x / kGroups % 2; }
  __device__ static int slot() { return threadIdx.x / kGroups / 2; }

  // The same element of two words.
  __device__ static u32 pick(u32 low, u32 high, int element) {
    return __byte_perm(low, high, element == 0 ? 0x5410 : 0x7632);
  }

  __device__ static Column& column(int channel, int input) {
    Packed& vector = new_vector(channel * kGroups + group(), input, slot());
    return reinterpret_cast<Column*>(&vector)[half()];
  }

  // Calls visit(i, exists, address) for this thread's positions of a vector.
  template <class Visit>
  __device__ void for_each_position(const T* vector, Extent extent, Visit visit) const {
    const int count = has_channels_ ? extent.end - half() * kPositions : 0;
    const T* position = half() == 0 ? vector : vector + kPositions * extent.stride;
#pragma unroll
    for (int i = 0; i < kPositions; ++i, position += extent.stride) {
      visit(i, i < count, Packed::at(position, 0));
    }
  }

  Line line_;
  bool has_channels_;
  Packed fetched_[kInputs][kPositions];
};

#endif

extern "C" __global__ void __launch_bounds__(kThreads, BLOCKS)
    toeplitz_causal(const __grid_constant__ Operands p, const __grid_constant__ TimeWalk walk) {
  const BlockWork work(p, walk);
  RegisterMover mover(p, walk, work.first_channel);
  stream_part(p, walk, work, mover);
}
