// What one thread holds of a tensor. Macros: the element TYPE, the elements in a VECTOR, the TAPS,
// PROJECTION_TAPS (0 unless gated), BACKWARD, SILU and CHANNELS_LAST.
#pragma once

#include "cuda/device/quick_sigmoid.cuh"
#include "cuda/device/reduce.cuh"
#include "cuda/device/staging.cuh"
#include "cuda/ops/causal/parameters.h"

using namespace glassdnn::cuda::causal;
using T = TYPE;
using Real = Wide<T>;
using Packed = StagedVector<T, VECTOR>;

constexpr int kVector = VECTOR;
constexpr bool kGated = PROJECTION_TAPS > 0;
constexpr int kRowsOfX = kGated ? 3 : 1;
constexpr int kInputs = kRowsOfX + (BACKWARD ? 1 + kGated : 0);
constexpr int kOutputs = BACKWARD ? kRowsOfX : 1 + kGated;

struct Values {
  Real at[kVector];

  template <class Value>
  __device__ static Values of(Value value) {
    Values values;
#pragma unroll
    for (int i = 0; i < kVector; ++i) values.at[i] = value(i);
    return values;
  }
  __device__ static Values all(Real value) {
    return of([=](int) { return value; });
  }

  __device__ Values operator+(const Values& other) const {
    return of([&](int i) { return at[i] + other.at[i]; });
  }
  __device__ Values operator*(const Values& other) const {
    return of([&](int i) { return at[i] * other.at[i]; });
  }
  __device__ Real sum() const {
    Real total = at[0];
#pragma unroll
    for (int i = 1; i < kVector; ++i) total += at[i];
    return total;
  }
  __device__ Packed packed() const { return Packed::of(at); }
};

__device__ inline Values unpack(Packed packed) {
  return Values::of([&](int i) { return packed[i]; });
}

__device__ inline float sigmoid(float z) { return quick_falling_sigmoid(-kLog2E * z); }
__device__ inline double sigmoid(double z) { return 1 / (1 + exp(-z)); }

__device__ inline Real silu(Real z) { return z * sigmoid(z); }
__device__ inline Real silu_slope(Real z) {
  const Real gate = sigmoid(z);
  return gate * (1 + z * (1 - gate));
}

__device__ inline Values silu(const Values& z) {
  return Values::of([&](int i) { return silu(z.at[i]); });
}
__device__ inline Values silu_slope(const Values& z) {
  return Values::of([&](int i) { return silu_slope(z.at[i]); });
}

__device__ inline bool is_finite(Real value) { return 0 * value == 0; }

// Whether all of many values are finite, at one instruction for each.
class FiniteCheck {
 public:
  __device__ void add(Real value) { zero_ += 0 * value; }
  __device__ void add(const Values& values) {
#pragma unroll
    for (const Real value : values.at) add(value);
  }
  __device__ void add(FiniteCheck other) { zero_ += other.zero_; }
  __device__ bool failed() const { return zero_ != 0; }

 private:
  Real zero_ = 0;
};

// Which elements of a vector exist, and how far apart they lie.
struct Extent {
  int first = 0, end = kVector;
  i64 stride = 1;

  __device__ bool has(int i) const { return i >= first && i < end; }
  __device__ bool is_one_access(const T* address) const {
    return first == 0 && end == kVector && stride == 1 && u64(address) % sizeof(Packed) == 0;
  }
};

// At any alignment. Elements that do not exist are 0.
__device__ inline Packed gather(const T* from, Extent extent) {
  if (extent.is_one_access(from)) return *Packed::at(from, 0);
  Vector<T, kVector> elements{};
#pragma unroll
  for (int i = 0; i < kVector; ++i) {
    if (extent.has(i)) elements.at[i] = from[i * extent.stride];
  }
  Packed packed;
  memcpy(&packed, &elements, sizeof packed);
  return packed;
}

__device__ inline void scatter(Packed packed, T* to, Extent extent) {
  if (extent.is_one_access(to)) {
    *Packed::at(to, 0) = packed;
    return;
  }
  Vector<T, kVector> elements;
  memcpy(&elements, &packed, sizeof packed);
#pragma unroll
  for (int i = 0; i < kVector; ++i) {
    if (extent.has(i)) to[i * extent.stride] = elements.at[i];
  }
}

__device__ inline void copy_or_clear(bool exists, Packed* slot, const T* from) {
  if (exists) {
    start_staging(slot, Packed::at(from, 0));
  } else {
    *slot = {};
  }
}

// Where a channel's values start in w, bias and the projection, or in a row of partial sums.
struct ParameterOffsets {
  i64 w, tap_stride, bias, projection;
  i64 dbias, dprojection;

  __device__ ParameterOffsets(const Operands& p, i64 channel)
      : w(CHANNELS_LAST ? channel : channel * TAPS),
        tap_stride(CHANNELS_LAST ? p.channels : 1),
        bias(channel),
        projection(channel * kRowsOfX * PROJECTION_TAPS),
        dbias(i64(p.channels) * TAPS + bias),
        dprojection(i64(p.channels) * (TAPS + 1) + projection) {}
};

// Filters index their taps by lag: tap 0 multiplies the current position, and tap 1 the one before.
template <int kTaps>
__device__ i64 tap_offset(int which, int lag, i64 tap_stride) {
  return (which * kTaps + kTaps - 1 - lag) * tap_stride;
}

__device__ inline Real* partial_row(const Operands& p, i64 part) {
  return static_cast<Real*>(p.partials) + part * p.partial_length;
}

__device__ inline int lane() { return threadIdx.x % kWarpLanes; }

__device__ inline void save_warp_sum(Real value, Real* to) {
  Sum<Real> sum[1] = {{value}};
  reduce_warp(sum, 1);
  if (lane() == 0) *to = sum[0].value;
}
