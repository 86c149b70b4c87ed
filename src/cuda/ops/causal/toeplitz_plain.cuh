// Long plain filters on tensor cores. A block streams through one part of its channels, and each
// warp filters one channel. A Mover takes tiles between global and shared memory. It has:
//
//   fetch(start)        Starts to load a tile's inputs.
//   deliver()           Puts them into the channels' signals.
//   store(start)        Stores the results. A warp reads them from the very slots that it fills in
//                       deliver(), so no barrier lies between the two.
//   send()              Does what is left of the last store, while other warps already filter.
//   finish()            Waits for this thread's stores.
//   channel_of_warp(w)  In the block.
//
// Macros: the block's CHANNELS, and whether the mover USES_TMA.
#pragma once

#include "cuda/device/launch_order.cuh"
#include "cuda/ops/causal/toeplitz.cuh"

constexpr int kThreads = CHANNELS * kWarpLanes;

// SiLU's slope needs the filtered x, and makes dz a computed value.
constexpr bool kComputesDz = BACKWARD && SILU;
constexpr bool kFiltersX = !BACKWARD || SILU;
// Where the tile starts in x's signal.
constexpr int kXSlot = kFiltersX ? kMargin : 0;
// A block of 16 warps that holds its next tile in registers has room for half of dx at a time.
constexpr int kStep = BACKWARD && CHANNELS_LAST && !USES_TMA ? 2 : 1;

struct ChannelData {
  // x, which the results overwrite. Then dy, which the terms of dz overwrite, with the next signal.
  Signal signals[kInputs + kComputesDz];
  Band band;

  // At the end, the gradients of the taps and then of the bias take dz's place.
  __device__ Real* gradients() { return reinterpret_cast<Real*>(&signals[BACKWARD]); }
};

// The padding keeps the transpositions free of bank conflicts.
struct PaddedChannel : ChannelData {
  static constexpr int kStagger = USES_TMA ? 1 : 4;  // In vectors, from one channel to the next.
  Packed padding[8 - (sizeof(ChannelData) / sizeof(Packed) + 8 - kStagger) % 8];
};
static_assert(CHANNELS * sizeof(PaddedChannel) <= SHARED_BYTES);

__device__ inline ChannelData& data_of_warp(int warp) {
  extern __shared__ PaddedChannel channels[];
  return channels[warp];
}

// Where a mover puts vector `slot` of a tile's input, and finds the results, as input 0.
__device__ inline Packed& new_vector(int warp, int input, int slot) {
  return data_of_warp(warp).signals[input][Signal::kNewSlot + slot];
}
// Where those vectors start in the line. Backward, a filtered x runs ahead by its margin.
__device__ inline int input_start(int input, int start) {
  return start + Signal::kNewSlot - (input == 0 ? kXSlot : 0);
}

__device__ inline void sync_block() { CHANNELS == 1 ? __syncwarp() : __syncthreads(); }

// A warp's work on its channel.
class ChannelPass {
 public:
  __device__ ChannelPass(const Operands& p, const ParameterOffsets& at, const Line& line, int start)
      : bias_(widen(static_cast<const T*>(p.bias)[at.bias])) {
    // The first tile has no tile before it to take margins from.
    const int slot = Signal::kCarriedSlot + lane();
    Packed margins[kInputs + kComputesDz] = {};
    if (lane() < kMargin) margins[kFiltersX ? 0 : 1] = line[start - kXSlot + slot].load(!kFiltersX);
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
    if constexpr (kComputesDz) make_dz();
    if (has_results) {
#pragma unroll
      for (int term = kDzTerms - 1; term >= 0; --term) gradients_.add<1>(&x(), kXSlot, dz(term));
    }
    if constexpr (kFiltersX) x().carry();
    if (has_results) {
      __syncwarp();
      for_each_step<kStep>([&](int first) { make_dx(first); });
    }
#pragma unroll
    for (int term = 0; term < kDzTerms; ++term) dz(term).carry();
  }

  __device__ void leave_gradients() {
    Real* gradients = data().gradients();
    gradients_.for_each_diagonal(check_, [&](int lag, Real sum) { gradients[lag] = sum; });
    gradients_.save_dz_sum(gradients + TAPS);
  }

  __device__ bool needs_repair() const { return __any_sync(~0u, check_.failed()); }

 private:
  static constexpr int kDzTerms = 1 + kComputesDz;

  __device__ static ChannelData& data() {
    return data_of_warp(CHANNELS == 1 ? 0 : threadIdx.x / kWarpLanes);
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
    z.add(x(), data().band);
    return z;
  }

  __device__ void make_dx(int first) {
    Filtered<false, kStep> dx(0, first);
#pragma unroll
    for (int term = kDzTerms - 1; term >= 0; --term) dx.add(dz(term), data().band);
    dx.for_each_pair(check_, store_results);
  }

  __device__ void make_dz() {
#pragma unroll
    for (int first = 0; first < kStep; ++first) {
      filtered_x(first).for_each_pair(check_, [](int matrix, int half, float2 z) {
        u32& rounded = pair_of(dz(0), matrix, half);
        const float2 dy = widen_pair<T>(rounded);
        split({dy.x * silu_slope(z.x), dy.y * silu_slope(z.y)}, rounded,
              pair_of(dz(1), matrix, half));
      });
    }
    __syncwarp();
  }

  LagSums gradients_;
  Real bias_;
  FiniteCheck check_;
};

// Neighbouring blocks have neighbouring memory.
struct BlockWork {
  u32 first_channel, part;

  __device__ BlockWork(const Operands& p, const TimeWalk& walk, u32 block = blockIdx.x) {
    const u32 groups = (p.channels - 1) / CHANNELS + 1;
    first_channel = CHANNELS * (CHANNELS_LAST ? block % groups : block / walk.parts);
    part = CHANNELS_LAST ? block / groups : block % walk.parts;
  }

  // Warps past the last channel repeat its work, and nothing of theirs is stored.
  __device__ u32 source(const Operands& p, int channel) const {
    return min(first_channel + channel, u32(p.channels - 1));
  }
};

// In these two, neighbouring threads take neighbouring channels, whose taps share a sector.
template <class Mover>
__device__ void fill_bands(const Operands& p, const BlockWork& work) {
  const int warp = threadIdx.x % CHANNELS, rank = threadIdx.x / CHANNELS;
  const ParameterOffsets at(p, work.source(p, Mover::channel_of_warp(warp)));
  const T* w = static_cast<const T*>(p.w) + at.w;
  data_of_warp(warp).band.fill(w, at.tap_stride, rank);
}

template <class Mover>
__device__ void save_gradients(const Operands& p, const BlockWork& work) {
  const int warp = threadIdx.x % CHANNELS, rank = threadIdx.x / CHANNELS;
  const u32 channel = work.first_channel + Mover::channel_of_warp(warp);
  if (channel >= p.channels) return;
  const ParameterOffsets at(p, channel);
  const Real* gradients = data_of_warp(warp).gradients();
  Real* partials = partial_row(p, work.part);
#pragma unroll
  for (int lag = rank; lag < TAPS; lag += kWarpLanes) {
    partials[at.w + tap_offset<TAPS>(0, lag, at.tap_stride)] = gradients[lag];
  }
  if (rank == 0) partials[at.dbias] = gradients[TAPS];
}

template <class Mover>
__device__ void stream_part(const Operands& p, const TimeWalk& walk, const BlockWork& work,
                            Mover& mover) {
  const TileOrder order(walk, work.part, kComputesDz);
  wait_for_prior_kernels();

  mover.fetch(order.start(order.first_step));
  const int in_block = Mover::channel_of_warp(threadIdx.x / kWarpLanes);
  const u32 channel = work.source(p, in_block);
  fill_bands<Mover>(p, work);
  ChannelPass pass(p, ParameterOffsets(p, channel), Line(p, walk, channel),
                   order.start(order.first_step));
#pragma unroll 1
  for (int step = order.first_step; step < order.steps; ++step) {
    mover.deliver();
    // Issuing a TMA copy stalls the warp, so it comes after the barrier, where it
    // delays no other warp.
    sync_block();
    if (step + 1 < order.steps) mover.fetch(order.start(step + 1));
    mover.send();
    if constexpr (BACKWARD) {
      pass.backward(step >= 0);
    } else {
      pass.forward();
    }
    sync_block();
    if (step >= 0) mover.store(order.start(step));
  }
  mover.send();
  const BlockWork own(p, walk, block_again());
  if constexpr (BACKWARD) {
    pass.leave_gradients();
    sync_block();
    save_gradients<Mover>(p, own);
  }
  mover.finish();
  sync_block();
  const u32 own_channel = own.first_channel + in_block;
  if (own_channel < p.channels && pass.needs_repair()) {
    repair(p, own_channel, own.part, span_of(p, walk, own_channel, own.part), lane(), kWarpLanes);
  }
}
