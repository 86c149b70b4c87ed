// Any filter, in either layout. A block holds a tile of SLOTS vectors for each of its CHANNELS in
// shared memory. Every inner step multiplies a vector by a window of two, so it does VECTOR^2 FMAs
// for the two vectors that it reads.
#include "cuda/device/launch_order.cuh"
#include "cuda/device/reduce.cuh"
#include "cuda/ops/causal/time_cursor.cuh"
#include "cuda/ops/causal/time_pass.cuh"

constexpr int kThreads = SLOTS * CHANNELS;

// Neighbouring threads have neighbouring channels, which are neighbours in memory too.
__device__ inline int own_channel() { return threadIdx.x % CHANNELS; }
__device__ inline int own_slot() { return threadIdx.x / CHANNELS; }

// kCount Values for each channel. Their two halves lie apart, so that a warp's 16-byte accesses are
// contiguous and free of bank conflicts.
template <int kCount>
struct SharedValues {
  static constexpr int kHalf = kVector / 2;
  Vector<Real, kHalf> halves[2][kCount][CHANNELS];

  __device__ Values read(int index) const {
    const Vector<Real, kHalf> low = halves[0][index][own_channel()];
    const Vector<Real, kHalf> high = halves[1][index][own_channel()];
    return Values::of([&](int i) { return (i < kHalf ? low : high).at[i % kHalf]; });
  }
  __device__ void write(int index, const Values& values) {
    Vector<Real, kHalf> both[2];
#pragma unroll
    for (int i = 0; i < kVector; ++i) both[i / kHalf].at[i % kHalf] = values.at[i];
    halves[0][index][own_channel()] = both[0];
    halves[1][index][own_channel()] = both[1];
  }
  __device__ Real& element(u32 position) {
    const u32 i = position % kVector;
    return halves[i / kHalf][position / kVector][own_channel()].at[i % kHalf];
  }
};

__shared__ SharedValues<SLOTS> x_tile, dy_tile;

// Only the halo's slots wrap around, and their results are dropped.
__device__ inline int wrapped(int slot) { return slot & (SLOTS - 1); }

// sums[i] += factors[j] * window[i + j] for the first kFactors, where the window is `near` and then
// `far`. Looking back, it is window[i - j], and `far` comes before `near`.
template <int kFactors, bool kLooksBack>
__device__ void correlate(Values& sums, const Values& factors, const Values& near,
                          const Values& far) {
#pragma unroll
  for (int j = 0; j < kFactors; ++j) {
#pragma unroll
    for (int i = 0; i < kVector; ++i) {
      const int k = kLooksBack ? i - j : i + j;
      const Values& side = k >= 0 && k < kVector ? near : far;
      sums.at[i] += factors.at[j] * side.at[(k + kVector) % kVector];
    }
  }
}

struct Block {
  __device__ static void save_sum(Real value, Real* to) {
    __shared__ Sum<Real> scratch[kThreads / kWarpLanes * CHANNELS];
    const Sum<Real> own{is_owned(own_slot()) ? value : 0};
    const Real sum = reduce_lanes(own, CHANNELS, kThreads, scratch).value;
    if (own_slot() == 0) *to = sum;
  }

  template <int kTaps, int kCount>
  class Filters {
   public:
    __device__ Filters(const T* w, i64 tap_stride, Real skip) {
      for (int index = own_slot(); index < kCount * kTaps; index += SLOTS) {
        const int which = index / kTaps, lag = index % kTaps;
        const Real tap = widen(w[tap_offset<kTaps>(which, lag, tap_stride)]);
        taps().element(which * kGroups * kVector + lag) = tap + (lag == 0 ? skip : 0);
        tap_check_.add(tap);
      }
    }

    __device__ Values forward(int which, const Values& x, Real bias) const {
      __syncthreads();
      x_tile.write(own_slot(), x);
      __syncthreads();
      return filter<true>(which, x_tile, x, bias);
    }

    // For the taps' gradients, a thread takes one group of taps and one slice of the owned slots.
    __device__ Values backward(int which, const Values& x, const Values& dy) {
      __syncthreads();
      x_tile.write(own_slot(), x);
      dy_tile.write(own_slot(), dy);
      __syncthreads();
      const int group = own_slot() % kGroups;
      const int first = BEHIND + own_slot() / kGroups * kSliceSlots;
      const int end = min(first + kSliceSlots, BEHIND + OWNED);
      Values near = dy_tile.read(wrapped(first + group));
#pragma unroll 2
      for (int slot = first; slot < end; ++slot) {
        const Values far = dy_tile.read(wrapped(slot + group + 1));
        correlate<kVector, false>(gradients_[which], x_tile.read(slot), near, far);
        near = far;
      }
      return filter<false>(which, dy_tile, dy, 0);
    }

    __device__ void save(Real* dw, i64 tap_stride) const {
#pragma unroll
      for (int which = 0; which < kCount; ++which) {
        __syncthreads();
        x_tile.write(own_slot(), gradients_[which]);
        __syncthreads();
        for (int lag = own_slot(); lag < kTaps; lag += SLOTS) {
          Real sum = 0;
#pragma unroll 8
          for (int slice = 0; slice < kSlices; ++slice) {
            sum += x_tile.element(slice * kGroups * kVector + lag);
          }
          dw[tap_offset<kTaps>(which, lag, tap_stride)] = sum;
        }
      }
    }

    // Anything that makes a dx non-finite also reaches a tap or a gradient, so the
    // tiles need no check.
    __device__ void inspect(FiniteCheck& check) const {
      check.add(tap_check_);
#pragma unroll
      for (const Values& gradients : gradients_) check.add(gradients);
    }

   private:
    // Of kVector taps each. The last may be short.
    static constexpr int kGroups = (kTaps + kVector - 1) / kVector;
    static constexpr int kSlices = SLOTS / kGroups;
    static constexpr int kSliceSlots = (OWNED + kSlices - 1) / kSlices;

    __device__ static SharedValues<kCount * kGroups>& taps() {
      __shared__ SharedValues<kCount * kGroups> shared;
      return shared;
    }

    template <bool kLooksBack>
    __device__ static Values filter(int which, const SharedValues<SLOTS>& tile, Values near,
                                    Real bias) {
      const auto beyond = [&](int group) {
        return tile.read(wrapped(own_slot() + (kLooksBack ? -1 - group : 1 + group)));
      };
      Values sums = Values::all(bias);
      constexpr int kWhole = kTaps / kVector, kRest = kTaps % kVector;
#pragma unroll 4
      for (int group = 0; group < kWhole; ++group) {
        const Values far = beyond(group);
        correlate<kVector, kLooksBack>(sums, taps().read(which * kGroups + group), near, far);
        near = far;
      }
      if constexpr (kRest > 0) {
        correlate<kRest, kLooksBack>(sums, taps().read(which * kGroups + kWhole), near,
                                     beyond(kWhole));
      }
      return sums;
    }

    Values gradients_[kCount] = {};
    FiniteCheck tap_check_;
  };
};

extern "C" __global__ void __launch_bounds__(kThreads)
    general_causal(const __grid_constant__ Operands p, const __grid_constant__ TimeWalk walk) {
  const u32 groups = (p.channels - 1) / CHANNELS + 1;
  const u32 part = blockIdx.x / groups;
  // Threads past the last channel repeat its work, since the barriers need them.
  const u32 wanted = blockIdx.x % groups * CHANNELS + own_channel();
  const u32 channel = min(wanted, u32(p.channels - 1));
  TimeCursor cursor(p, walk, channel, part, own_slot());
  wait_for_prior_kernels();

  const ParameterOffsets offsets(p, channel);
  Pass<Block> pass(p, offsets);
#pragma unroll 1
  for (int tiles = tiles_of_part(walk, part); tiles > 0; --tiles, cursor.advance()) {
    Values inputs[kInputs], outputs[kOutputs];
#pragma unroll
    for (int index = 0; index < kInputs; ++index) inputs[index] = unpack(cursor.load(index));
    pass.run(inputs, outputs);
    if (is_owned(own_slot())) cursor.store(outputs);
  }
  if constexpr (BACKWARD) pass.save(partial_row(p, part), offsets);
  if (__syncthreads_or(pass.needs_repair()) && channel == wanted) {
    repair(p, channel, part, span_of(p, walk, channel, part), own_slot(), SLOTS);
  }
}
