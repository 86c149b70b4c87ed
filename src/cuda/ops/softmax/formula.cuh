// The mathematics of all softmax kernels. Macros: ELEMENT, BACKWARD, LOGARITHM.
//
// A member is a pair (a, b): forward x and nothing, backward y and dy.
#pragma once

#include "cuda/device/quick_exp2.cuh"
#include "cuda/device/reduce.cuh"

using Element = ELEMENT;
using Real = Wide<Element>;
constexpr bool kBackward = BACKWARD;
constexpr bool kLogarithm = LOGARITHM;
constexpr int kInputs = kBackward ? 2 : 1;

__device__ inline double power_of_two(double x) { return exp2(x); }
__device__ inline float power_of_two(float x) { return quick_exp2(x); }

__device__ inline double exponential(double x) { return exp(x); }
__device__ inline float exponential(float x) { return power_of_two(x * 1.4426950408889634F); }

// The `a` of a padding member, which with b = 0 adds nothing.
__device__ inline Real absent_member() { return kBackward ? 0 : negative_infinity<Real>(); }

// The forward log-softmax leaves the largest member's term of 1 out of its sums, and uses log1p.
// The 1 would absorb the small terms, which make up all of that member's result.
constexpr bool kOmitsOne = kLogarithm && !kBackward;

// What some members contribute.
struct Partial {
  Real largest;  // Forward: `sum` is of exp(x - largest).
  Real sum;

  // Finite, so that a part with nothing but -inf sums to 0 and not to NaN.
  __device__ static Partial empty() {
    return {Real(sizeof(Real) == 8 ? -1.7976931348623157e308 : -3.4028234663852886e38),
            Real(kOmitsOne ? -1 : 0)};
  }

  __device__ void merge(Partial other) {
    if constexpr (kBackward) {
      sum += other.sum;
    } else {
      const Real scale = exponential(-abs(largest - other.largest));
      const bool leads = largest >= other.largest;
      const Real lesser = leads ? other.sum : sum;
      sum = fma(kOmitsOne ? lesser + 1 : lesser, scale, leads ? sum : other.sum);
      largest = max(largest, other.largest);
    }
  }
};

// Makes a Partial. Forward, see() all members before add()ing any.
struct Tally {
  Real largest = Partial::empty().largest;
  Real sum = 0;
  Real ones = 0;  // With kOmitsOne, the terms of 1, which `sum` then lacks.

  __device__ void see(Real a) { largest = max(largest, a); }

  __device__ void add(Real a, Real b) {
    if (kOmitsOne && a - largest == 0) {
      ++ones;
    } else {
      sum += !kBackward ? exponential(a - largest) : kLogarithm ? b : a * b;
    }
  }

  __device__ Partial partial() const { return {largest, kOmitsOne ? ones - 1 + sum : sum}; }
};

// Gives alpha times the result for each member, from the Partial of all of them.
class Formula {
 public:
  Formula() = default;
  __device__ Formula(Partial total, Real alpha)
      : largest_(total.largest),
        term_(kBackward    ? total.sum
              : kLogarithm ? log1p(total.sum)
                           : alpha / total.sum),
        alpha_(alpha) {}

  __device__ Real operator()(Real a, Real b) const {
    if constexpr (kBackward) {
      return alpha_ * (kLogarithm ? b - exponential(a) * term_ : a * (b - term_));
    } else {
      return kLogarithm ? alpha_ * (a - largest_ - term_) : exponential(a - largest_) * term_;
    }
  }

 private:
  Real largest_, term_, alpha_;
};
