// Short filters on channels-first tensors. A warp streams through one part of one channel. It keeps
// the taps and their gradients in registers, and a lane gets its neighbours' values by shuffles.
#include "cuda/causal/prefetcher.cuh"
#include "cuda/causal/time_cursor.cuh"
#include "cuda/causal/time_pass.cuh"
#include "cuda/device/launch_order.cuh"
#include "cuda/device/reduce.cuh"

__device__ inline int lane() { return threadIdx.x % kWarpLanes; }

struct Warp {
  __device__ static void save_sum(Real value, Real* to) {
    Sum<Real> sum[1] = {{is_owned(lane()) ? value : 0}};
    reduce_warp(sum, 1);
    if (lane() == 0) *to = sum[0].value;
  }

  // This lane's values, with the kBehind positions before them and the kAhead after.
  template <int kBehind, int kAhead>
  struct Window {
    Real values[kBehind + kVector + kAhead];

    __device__ explicit Window(const Values& own) {
#pragma unroll
      for (int i = -kBehind; i < kVector + kAhead; ++i) {
        const int lanes = (i + kBehind * kVector) / kVector - kBehind;  // Rounded down.
        const Real value = own.at[i - lanes * kVector];
        values[kBehind + i] = lanes < 0   ? __shfl_up_sync(~0u, value, -lanes)
                              : lanes > 0 ? __shfl_down_sync(~0u, value, lanes)
                                          : value;
      }
    }
    __device__ Real operator[](int i) const { return values[kBehind + i]; }
  };

  template <int kTaps, int kCount>
  class Filters {
   public:
    __device__ Filters(const T* w, i64 tap_stride, Real skip) {
#pragma unroll
      for (int which = 0; which < kCount; ++which) {
#pragma unroll
        for (int lag = 0; lag < kTaps; ++lag) {
          taps_[which][lag] = widen(w[tap_offset<kTaps>(which, lag, tap_stride)]);
        }
        taps_[which][0] += skip;
      }
    }

    __device__ Values forward(int which, const Values& x, Real bias) const {
      const Window<kTaps - 1, 0> past(x);
      Values y = Values::all(bias);
#pragma unroll
      for (int lag = 0; lag < kTaps; ++lag) {
#pragma unroll
        for (int i = 0; i < kVector; ++i) y.at[i] += taps_[which][lag] * past[i - lag];
      }
      return y;
    }

    __device__ Values backward(int which, const Values& x, const Values& dy) {
      const Window<0, kTaps - 1> future(dy);
      Values dx{};
#pragma unroll
      for (int lag = 0; lag < kTaps; ++lag) {
#pragma unroll
        for (int i = 0; i < kVector; ++i) {
          dx.at[i] += taps_[which][lag] * future[i + lag];
          gradients_[which][lag] += x.at[i] * future[i + lag];
        }
      }
      return dx;
    }

    __device__ void save(Real* dw, i64 tap_stride) const {
#pragma unroll
      for (int which = 0; which < kCount; ++which) {
#pragma unroll
        for (int lag = 0; lag < kTaps; ++lag) {
          save_sum(gradients_[which][lag], dw + tap_offset<kTaps>(which, lag, tap_stride));
        }
      }
    }

    // Whatever spoils a dx spoils a gradient too, so the tiles need no check.
    __device__ void inspect(FiniteCheck& check) const {
#pragma unroll
      for (int which = 0; which < kCount; ++which) {
#pragma unroll
        for (int lag = 0; lag < kTaps; ++lag) {
          check.add(taps_[which][lag]);
          check.add(gradients_[which][lag]);
        }
      }
    }

   private:
    Real taps_[kCount][kTaps];
    Real gradients_[kCount][kTaps] = {};  // Those of the halo's lanes are dropped at the end.
  };
};

struct Source : TimeCursor {
  __device__ void fetch(int index, Packed* slot) const {
    if constexpr (ALIGNED) {
      copy_or_clear(exists(), slot, input(index));
    } else if (extent().is_one_access(input(index))) {
      start_staging(slot, Packed::at(input(index), 0));
    } else {
      *slot = load(index);
    }
  }
};

extern "C" __global__ void __launch_bounds__(kStreamThreads)
    channels_first_causal(const __grid_constant__ Operands p,
                          const __grid_constant__ TimeWalk walk) {
  const u32 warp = blockIdx.x * (kStreamThreads / kWarpLanes) + threadIdx.x / kWarpLanes;
  const u32 channel = warp / walk.parts, part = warp % walk.parts;
  const int tiles = tiles_of_part(walk, part);
  TimeCursor cursor(p, walk, channel, part, lane());
  wait_for_prior_kernels();
  if (channel >= p.channels) return;

  Prefetcher prefetcher(Source{cursor}, tiles);
  const ParameterOffsets offsets(p, channel);
  Pass<Warp> pass(p, offsets);
#pragma unroll 1
  for (int tile = 0; tile < tiles; ++tile, cursor.advance()) {
    Values inputs[kInputs], outputs[kOutputs];
    prefetcher.next(inputs);
    pass.run(inputs, outputs);
    if (is_owned(lane())) cursor.store(outputs);
  }
  if constexpr (BACKWARD) pass.save(partial_row(p, part), offsets);
  if (__any_sync(~0u, pass.needs_repair())) {
    __syncwarp();
    repair(p, channel, part, span_of(p, walk, channel, part), lane(), kWarpLanes);
  }
}
