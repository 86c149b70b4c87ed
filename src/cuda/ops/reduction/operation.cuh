// The Partial of each reduction. Macros: ELEMENT, OPERATION, INDICES, PROPAGATES_NAN.
#pragma once

#include "cuda/device/reduce.cuh"

using Real = Wide<ELEMENT>;

// As Reduction::Operation.
enum Operation { kAdd, kMul, kMin, kMax, kAmax, kAverage, kNorm1, kNorm2, kMulNoZeros };
constexpr Operation kOperation = Operation(OPERATION);
constexpr bool kMultiplies = kOperation == kMul || kOperation == kMulNoZeros;
constexpr bool kChooses = kOperation == kMin || kOperation == kMax || kOperation == kAmax;

// Whether `a` is chosen over `b` regardless of their indices.
__device__ inline bool beats(Real a, Real b) {
  return PROPAGATES_NAN ? !(a <= b) & (b == b) : !(a <= b) & (a == a);
}

struct Partial {
  Real value;  // A minimum is kept negated, so that all choices are of the largest.
#if INDICES
  u32 index;
#endif

  __device__ static Partial empty() {
    const Real weakest = PROPAGATES_NAN ? negative_infinity<Real>() : __uint_as_float(0x7FFFFFFF);
    return at(kChooses ? weakest : kMultiplies, ~0U);
  }

  __device__ static Partial of(Real term, u32 index) {
    if (kOperation == kMin) term = -term;
    if (kOperation == kAmax || kOperation == kNorm1) term = abs(term);
    if (kOperation == kNorm2) term *= term;
    if (kOperation == kMulNoZeros && term == 0) term = 1;
    return at(term, index);
  }

  __device__ void merge(Partial other) {
#if INDICES
    if (beats(other.value, value) | (!beats(value, other.value) & (other.index < index))) {
      *this = other;
    }
#else
    if constexpr (!kChooses) {
      value = kMultiplies ? value * other.value : value + other.value;
    } else if constexpr (PROPAGATES_NAN) {
      value = beats(other.value, value) ? other.value : value;
    } else {
      value = max(value, other.value);
    }
#endif
  }

  __device__ Real result(i64 terms) const {
    if (kOperation == kMin) return -value;
    if (kOperation == kAverage) return value / Real(terms);
    return kOperation == kNorm2 ? sqrt(value) : value;
  }

 private:
  __device__ static Partial at(Real value, [[maybe_unused]] u32 index) {
#if INDICES
    return {value, index};
#else
    return {value};
#endif
  }
};
