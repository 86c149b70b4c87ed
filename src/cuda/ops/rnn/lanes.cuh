// A thread's LANES neighbouring values, widened. Macros: ELEMENT and LANES.
#pragma once

#include "cuda/device/types.cuh"

using Real = Wide<ELEMENT>;

// Values as they are stored. A thread does not wait for them until it widens them.
template <class T = ELEMENT>
__device__ Vector<T, LANES> fetch(const void* array, i64 offset) {
  return *reinterpret_cast<const Vector<T, LANES>*>(static_cast<const T*>(array) + offset);
}

struct Lanes {
  Real at[LANES] = {};

  template <class T>
  __device__ static Lanes of(const Vector<T, LANES>& stored) {
    Lanes lanes;
#pragma unroll
    for (int i = 0; i < LANES; ++i) lanes.at[i] = widen(stored.at[i]);
    return lanes;
  }

  template <class T = ELEMENT>
  __device__ static Lanes load(const void* array, i64 offset) {
    return of(fetch<T>(array, offset));
  }

  __device__ static Lanes load_or_zero(const void* array, i64 offset) {
    return of(array ? fetch(array, offset) : Vector<ELEMENT, LANES>{});
  }

  template <class T = ELEMENT>
  __device__ void store(void* array, i64 offset) const {
    Vector<T, LANES> stored;
#pragma unroll
    for (int i = 0; i < LANES; ++i) stored.at[i] = narrow<T>(at[i]);
    *reinterpret_cast<Vector<T, LANES>*>(static_cast<T*>(array) + offset) = stored;
  }

  __device__ Lanes operator+(Lanes other) const {
#pragma unroll
    for (int i = 0; i < LANES; ++i) other.at[i] += at[i];
    return other;
  }
};

// These move one lane of each entry of an array.
template <int kCount>
__device__ void read_lane(const Lanes (&from)[kCount], int lane, Real (&to)[kCount]) {
#pragma unroll
  for (int i = 0; i < kCount; ++i) to[i] = from[i].at[lane];
}

template <int kCount>
__device__ void write_lane(const Real (&from)[kCount], int lane, Lanes (&to)[kCount]) {
#pragma unroll
  for (int i = 0; i < kCount; ++i) to[i].at[lane] = from[i];
}
