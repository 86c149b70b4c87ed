// The formulas of problem/causal_convolution.h for one value at a time, from global memory. They
// are slow, but never multiply by padding, so repair.cuh can use them on non-finite data.
#pragma once

#include "cuda/ops/causal/values.cuh"

// The sum of term(0) to term(count - 1). It stops at a NaN, which no further term can change.
template <class Index, class Term>
__device__ Real sum_of(Index count, Term term) {
  Real sum = 0;
#pragma unroll 1
  for (Index i = 0; i < count && sum == sum; ++i) sum += term(i);
  return sum;
}

// One channel of one sample.
class Sequence {
 public:
  __device__ Sequence(const Operands& p, i64 channel, i64 sample)
      : p_(p),
        at_(p, channel),
        start_(sample * p.channels * p.length + (CHANNELS_LAST ? channel : channel * p.length)) {}

  __device__ T& stored_output(int index, int t) const {
    return static_cast<T*>(p_.outputs[index])[offset(BACKWARD ? kRowsOfX : 1, t)];
  }

  __device__ Real output(int index, int t) const {
    if constexpr (BACKWARD && kGated) {
      return sum_of(ahead(PROJECTION_TAPS, t),
                    [&](int lag) { return projection_tap(index, lag) * dp(index, t + lag); });
    } else if constexpr (BACKWARD) {
      return dv(t);
    } else if constexpr (kGated) {
      return index == 0 ? z(t) : z(t) * projected(0, t);
    } else {
      return SILU ? silu(z(t)) : z(t);
    }
  }

  // The gradients' terms. As in the kernels, each belongs to the position of the filter's input.
  __device__ Real dw_term(int lag, int t) const {
    return lag < ahead(TAPS, t) ? v(t) * dz(t + lag) : 0;
  }
  __device__ Real dbias_term(int t) const { return kGated ? dz(t) * v(t) : dz(t); }
  __device__ Real dprojection_term(int which, int lag, int t) const {
    return lag < ahead(PROJECTION_TAPS, t) ? input(which, t) * dp(which, t + lag) : 0;
  }

 private:
  // How many of a filter's taps stay within the sequence.
  __device__ static int behind(int taps, int t) { return min(taps, t + 1); }
  __device__ int ahead(int taps, int t) const { return min(taps, p_.length - t); }

  __device__ i64 offset(int rows, i64 t) const {
    return start_ * rows + (CHANNELS_LAST ? t * p_.channels : t);
  }
  __device__ Real input(int index, int t) const {
    return element(p_.inputs[index], offset(index < kRowsOfX ? kRowsOfX : 1, t));
  }
  __device__ Real tap(int lag) const {
    return element(p_.w, at_.w + tap_offset<TAPS>(0, lag, at_.tap_stride));
  }
  __device__ Real projection_tap(int which, int lag) const {
    return element(p_.projection, at_.projection + tap_offset<PROJECTION_TAPS>(which, lag, 1));
  }
  __device__ Real bias() const { return element(p_.bias, at_.bias); }
  __device__ static Real element(const void* tensor, i64 offset) {
    return widen(static_cast<const T*>(tensor)[offset]);
  }

  __device__ Real projected(int which, int t) const {
    return sum_of(behind(PROJECTION_TAPS, t),
                  [&](int lag) { return projection_tap(which, lag) * input(which, t - lag); });
  }

  // What goes into w's filter, and what comes out of it with the bias.
  __device__ Real v(int t) const {
    return kGated ? projected(1, t) * projected(2, t) : input(0, t);
  }
  __device__ Real z(int t) const {
    return sum_of(behind(TAPS, t), [&](int lag) { return tap(lag) * v(t - lag); }) +
           (kGated ? bias() * v(t) : bias());
  }

  __device__ Real dz(int t) const {
    const Real dy = input(kRowsOfX, t);
    return kGated ? dy * projected(0, t) : SILU ? dy * silu_slope(z(t)) : dy;
  }
  __device__ Real dv(int t) const {
    return sum_of(ahead(TAPS, t), [&](int lag) { return tap(lag) * dz(t + lag); }) +
           (kGated ? bias() * dz(t) : 0);
  }
  __device__ Real dp(int which, int t) const {
    return which == 0 ? input(3, t) * input(4, t) : dv(t) * projected(3 - which, t);
  }

  const Operands& p_;
  ParameterOffsets at_;
  i64 start_;  // In y.
};
