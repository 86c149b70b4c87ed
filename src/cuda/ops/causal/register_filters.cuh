// Short filters whose taps and gradients every thread keeps in registers.
#pragma once

#include "cuda/ops/causal/values.cuh"

// A thread's values, with the kBehind positions before them and the kAhead after.
template <int kBehind, int kAhead>
struct Window {
  Real values[kBehind + kVector + kAhead];

  // neighbour(slots, i) is value i of the thread that is `slots` further on.
  template <class Neighbour>
  __device__ Window(const Values& own, Neighbour neighbour) {
#pragma unroll
    for (int i = -kBehind; i < kVector + kAhead; ++i) {
      const int slots = (i + kBehind * kVector) / kVector - kBehind;  // Rounded down.
      values[kBehind + i] = slots == 0 ? own.at[i] : neighbour(slots, i - slots * kVector);
    }
  }
  __device__ Real operator[](int i) const { return values[kBehind + i]; }
};

template <int kTaps, int kCount>
class RegisterFilters {
 public:
  __device__ RegisterFilters(const T* w, i64 tap_stride, Real skip) {
#pragma unroll
    for (int which = 0; which < kCount; ++which) {
#pragma unroll
      for (int lag = 0; lag < kTaps; ++lag) {
        taps_[which][lag] = widen(w[tap_offset<kTaps>(which, lag, tap_stride)]);
      }
      taps_[which][0] += skip;
    }
  }

  __device__ Values forward(int which, const Window<kTaps - 1, 0>& past, Real bias) const {
    Values y = Values::all(bias);
#pragma unroll
    for (int lag = 0; lag < kTaps; ++lag) {
#pragma unroll
      for (int i = 0; i < kVector; ++i) y.at[i] += taps_[which][lag] * past[i - lag];
    }
    return y;
  }

  __device__ Values backward(int which, const Values& x, const Window<0, kTaps - 1>& future) {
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

  __device__ void clear_gradients() {
#pragma unroll
    for (int i = 0; i < kCount * kTaps; ++i) gradients_[i / kTaps][i % kTaps] = 0;
  }

  // Stores the gradients, summed over the lanes where `counts` is true.
  __device__ void save(Real* dw, i64 tap_stride, bool counts) const {
#pragma unroll
    for (int which = 0; which < kCount; ++which) {
#pragma unroll
      for (int lag = 0; lag < kTaps; ++lag) {
        save_warp_sum(counts ? gradients_[which][lag] : 0,
                      dw + tap_offset<kTaps>(which, lag, tap_stride));
      }
    }
  }

  // Anything that makes a dx non-finite also reaches a tap or a gradient, so the
  // tiles need no check.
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
  Real gradients_[kCount][kTaps] = {};
};
