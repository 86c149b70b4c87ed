// Long plain filters on tensor cores. A block streams through one part of its channels, and each
// warp filters one channel.
#include "cuda/causal/toeplitz_movers.cuh"
#include "cuda/device/launch_order.cuh"

using Mover = Either<CHANNELS_LAST, ChannelsLastMover, ChannelsFirstMover>;

// SiLU's slope needs the filtered x, and makes dz a computed value.
constexpr bool kComputesDz = BACKWARD && SILU;
constexpr bool kFiltersX = !BACKWARD || SILU;
// Where the tile starts in x's signal.
constexpr int kXSlot = kFiltersX ? kMargin : 0;
// Backward, a thread has registers for only half of a tile's results at a time.
constexpr int kStep = BACKWARD ? 2 : 1;

struct ChannelData {
  // x, whose place the results take. Then dy, and in its place and the next the terms of dz.
  Signal signals[kInputs + kComputesDz];
  // The one that filters x, then the one that filters dz, if the pass has them.
  Band bands[kFiltersX + BACKWARD];
};

// Neighbours start 16 banks apart, which keeps the transpositions free of conflicts.
struct PaddedChannel : ChannelData {
  Packed padding[8 - (sizeof(ChannelData) / sizeof(Packed) + 4) % 8];
};
static_assert(Mover::kChannels * sizeof(PaddedChannel) <= SHARED_BYTES);

__device__ inline ChannelData& data_of_warp(int warp) {
  extern __shared__ PaddedChannel channels[];
  return channels[warp];
}

// Where an input's signal starts in the line, from the start of the tile.
__device__ inline int origin(int input) { return input == 0 ? -kXSlot : 0; }

// A warp's work on its channel.
class ChannelPass {
 public:
  __device__ ChannelPass(const Operands& p, const ParameterOffsets& at, const Line& line, int start)
      : bias_(widen(static_cast<const T*>(p.bias)[at.bias])) {
    // The first tile has no tile before it to take margins from.
    const int slot = Signal::kCarriedSlot + lane();
    Packed margins[kInputs + kComputesDz] = {};
    if (lane() < kMargin) margins[kFiltersX ? 0 : 1] = line[start - kXSlot + slot].load(!kFiltersX);
    const T* w = static_cast<const T*>(p.w) + at.w;
    data().bands[0].fill(w, at.tap_stride, kFiltersX);
    if constexpr (kComputesDz) data().bands[1].fill(w, at.tap_stride, false);
#pragma unroll
    for (int i = 0; i < kInputs + kComputesDz; ++i) {
      if (lane() < kMargin) data().signals[i][slot] = margins[i];
    }
  }

  __device__ void forward() {
    const auto z = filtered_x(0);
    x().carry();
    z.for_each_pair(check_, [](int matrix, int half, float2 pair) {
      store_results(matrix, half, SILU ? float2{silu(pair.x), silu(pair.y)} : pair);
    });
  }

  __device__ void backward(bool has_results) {
    const Real dz_sum = make_dz();
    if (has_results) {
      dbias_ += dz_sum;
#pragma unroll
      for (int term = kDzTerms - 1; term >= 0; --term) gradients_.add<1>(&x(), kXSlot, dz(term));
    }
    if constexpr (kFiltersX) x().carry();
    if (has_results) {
      __syncwarp();
#pragma unroll
      for (int first = 0; first < kStep; ++first) {
        Filtered<false, kStep> dx(0, first);
#pragma unroll
        for (int term = kDzTerms - 1; term >= 0; --term) dx.add(dz(term), data().bands[kFiltersX]);
        dx.for_each_pair(check_, store_results);
      }
    }
#pragma unroll
    for (int term = 0; term < kDzTerms; ++term) dz(term).carry();
  }

  __device__ void save(Real* partials, const ParameterOffsets& at) {
    gradients_.for_each_diagonal(check_, [&](int lag, Real sum) {
      partials[at.w + tap_offset<TAPS>(0, lag, at.tap_stride)] = sum;
    });
    save_warp_sum(dbias_, partials + at.dbias);
  }

  __device__ bool needs_repair() const { return __any_sync(~0u, check_.failed()); }

 private:
  static constexpr int kDzTerms = 1 + kComputesDz;

  __device__ static ChannelData& data() {
    return data_of_warp(CHANNELS_LAST ? threadIdx.x / kWarpLanes : 0);
  }
  __device__ static Signal& x() { return data().signals[0]; }
  __device__ static Signal& dz(int term) { return data().signals[BACKWARD + term]; }

  __device__ static u32& pair_of(Signal& signal, int matrix, int half) {
    return signal.fragment(matrix, half).words[fragment_pair()];
  }
  __device__ static void store_results(int matrix, int half, float2 pair) {
    pair_of(x(), Signal::kNewSlot + matrix, half) = narrow_pair<T>(pair.x, pair.y);
  }

  __device__ Filtered<true, kStep> filtered_x(int first) const {
    Filtered<true, kStep> z(bias_, first);
    z.add(x(), data().bands[0]);
    return z;
  }

  // Returns the sum of this lane's share.
  __device__ Real make_dz() {
    Real sum = 0;
    if constexpr (kComputesDz) {
      const auto take = [&](int matrix, int half, float2 z) {
        u32& rounded = pair_of(dz(0), matrix, half);
        const float2 dy = widen_pair<T>(rounded);
        const float2 pair = {dy.x * silu_slope(z.x), dy.y * silu_slope(z.y)};
        split(pair, rounded, pair_of(dz(1), matrix, half));
        sum += pair.x + pair.y;
      };
#pragma unroll
      for (int first = 0; first < kStep; ++first) filtered_x(first).for_each_pair(check_, take);
      __syncwarp();
    } else {
#pragma unroll
      for (int round = 0; round < kRounds; ++round) {
        sum += unpack(dz(0)[round * kWarpLanes + lane()]).sum();
      }
    }
    return sum;
  }

  LagSums gradients_;
  Real bias_, dbias_ = 0;
  FiniteCheck check_;
};

extern "C" __global__ void __launch_bounds__(Mover::kChannels* kWarpLanes, BLOCKS)
    toeplitz_causal(const __grid_constant__ Operands p, const __grid_constant__ TimeWalk walk) {
  // Neighbouring blocks have neighbouring memory.
  const u32 groups = (p.channels - 1) / Mover::kChannels + 1;
  const u32 part = CHANNELS_LAST ? blockIdx.x / groups : blockIdx.x % walk.parts;
  const u32 group = CHANNELS_LAST ? blockIdx.x % groups : blockIdx.x / walk.parts;
  const u32 channel = group * Mover::kChannels + Mover::channel_of_warp();
  const TileOrder order(walk, part, kComputesDz);
  Mover mover(p, walk, group * Mover::kChannels);
  const auto fetch = [&](int step) {
#pragma unroll
    for (int input = 0; input < kInputs; ++input) {
      mover.fetch(input, order.start(step) + origin(input) + Signal::kNewSlot);
    }
  };
  const auto signals = [](int input) {
    return [=](int warp) -> Signal& { return data_of_warp(warp).signals[input]; };
  };
  wait_for_prior_kernels();

  fetch(order.first_step);
  // Warps past the last channel work too, and nothing of theirs is stored.
  const u32 source = min(channel, u32(p.channels - 1));
  const ParameterOffsets offsets(p, source);
  ChannelPass pass(p, offsets, Line(p, walk, source), order.start(order.first_step));
#pragma unroll 1
  for (int step = order.first_step; step < order.steps; ++step) {
#pragma unroll
    for (int input = 0; input < kInputs; ++input) mover.deliver(input, signals(input));
    if (step + 1 < order.steps) fetch(step + 1);
    Mover::sync();
    if constexpr (BACKWARD) {
      pass.backward(step >= 0);
    } else {
      pass.forward();
    }
    Mover::sync();
    if (step >= 0) mover.store(order.start(step), signals(0));
  }
  if (BACKWARD && channel < p.channels) pass.save(partial_row(p, part), offsets);
  Mover::sync();
  if (channel < p.channels && pass.needs_repair()) {
    repair(p, channel, part, span_of(p, walk, channel, part), lane(), kWarpLanes);
  }
}
