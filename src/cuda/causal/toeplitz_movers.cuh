// How toeplitz_causal.cu moves tiles between global and shared memory. A block's next tile waits in
// registers while the warps work on this one. Each thread stores results from the very slots that
// it then fills again, so no barrier lies between the two.
#pragma once

#include "cuda/causal/toeplitz.cuh"

// A block is one warp, and has one channel.
class ChannelsFirstMover {
 public:
  static constexpr int kChannels = 1;

  __device__ ChannelsFirstMover(const Operands& p, const TimeWalk& walk, u32 channel)
      : line_(p, walk, channel) {}

  __device__ static int channel_of_warp() { return 0; }
  __device__ static void sync() { __syncwarp(); }

  __device__ void fetch(int input, int start) {
#pragma unroll
    for (int round = 0; round < kRounds; ++round) {
      fetched_[input][round] = line_[start + slot(round)].load(input);
    }
  }

  // signal(warp) is where that warp wants its channel.
  template <class SignalOf>
  __device__ void deliver(int input, SignalOf signal) const {
#pragma unroll
    for (int round = 0; round < kRounds; ++round) {
      signal(0)[Signal::kNewSlot + slot(round)] = fetched_[input][round];
    }
  }

  template <class SignalOf>
  __device__ void store(int start, SignalOf signal) const {
#pragma unroll
    for (int round = 0; round < kRounds; ++round) {
      line_[start + slot(round)].store(0, signal(0)[Signal::kNewSlot + slot(round)]);
    }
  }

 private:
  __device__ static int slot(int round) { return round * kWarpLanes + lane(); }

  Line line_;
  Packed fetched_[kInputs][kRounds];
};

// A block has a warp for each of 16 channels, which fill one sector of each position. A thread
// transposes 4 positions of 8 channels.
class ChannelsLastMover {
 public:
  static constexpr int kChannels = kTransposedChannels;

  __device__ ChannelsLastMover(const Operands& p, const TimeWalk& walk, u32 first_channel)
      : line_(p, walk, first_channel + group() * kVector),
        has_channels_(first_channel + group() * kVector < p.channels) {}

  // Channels c and c + 8 are neighbours in shared memory, so that they can start 16 banks apart.
  __device__ static int channel_of_warp() {
    const int warp = threadIdx.x / kWarpLanes;
    return warp / kGroups + warp % kGroups * kVector;
  }
  __device__ static void sync() { __syncthreads(); }

  __device__ void fetch(int input, int start) {
    const VectorPlace place = line_[start + slot()];
    for_each_position(place, [&](int i, bool exists, i64 offset) {
      fetched_[input][i] = load_with_line(exists, Packed::at(place.input(input), offset));
    });
  }

  template <class SignalOf>
  __device__ void deliver(int input, SignalOf signal) const {
    const Packed* rows = fetched_[input];
#pragma unroll
    for (int channel = 0; channel < kVector; ++channel) {
      const auto pair = [&](int i) {
        return pick(rows[i].words[channel / 2], rows[i + 1].words[channel / 2], channel % 2);
      };
      column(channel, signal) = {pair(0), pair(2)};
    }
  }

  template <class SignalOf>
  __device__ void store(int start, SignalOf signal) const {
    Column columns[kVector];
#pragma unroll
    for (int channel = 0; channel < kVector; ++channel) columns[channel] = column(channel, signal);
    const VectorPlace place = line_[start + slot()];
    for_each_position(place, [&](int i, bool exists, i64 offset) {
      Packed row;
#pragma unroll
      for (int word = 0; word < kVector / 2; ++word) {
        const Column* two = columns + 2 * word;
        row.words[word] = pick(two[0].words[i / 2], two[1].words[i / 2], i % 2);
      }
      store_whole(exists, Packed::at(place.output(0), offset), row);
    });
  }

 private:
  static constexpr int kGroups = kChannels / kVector, kPositions = 4;
  using Column = Run<T, kPositions>;

  __device__ static int group() { return threadIdx.x % kGroups; }
  __device__ static int half() { return threadIdx.x / kGroups % 2; }
  __device__ static int slot() { return threadIdx.x / kGroups / 2; }

  // The same element of two words.
  __device__ static u32 pick(u32 low, u32 high, int element) {
    return __byte_perm(low, high, element == 0 ? 0x5410 : 0x7632);
  }

  template <class SignalOf>
  __device__ static Column& column(int channel, SignalOf signal) {
    Packed& vector = signal(channel * kGroups + group())[Signal::kNewSlot + slot()];
    return reinterpret_cast<Column*>(&vector)[half()];
  }

  template <class Visit>
  __device__ void for_each_position(const VectorPlace& place, Visit visit) const {
    const Extent extent = place.extent();
#pragma unroll
    for (int i = 0; i < kPositions; ++i) {
      const int position = half() * kPositions + i;
      visit(i, has_channels_ && position < extent.end, position * extent.stride);
    }
  }

  Line line_;
  bool has_channels_;
  Packed fetched_[kInputs][kPositions];
};
