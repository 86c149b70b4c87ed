// Probabilities with a separate exponent, which cannot underflow.
#pragma once

#include "cuda/ops/softmax/formula.cuh"

// factor * 2^exponent. The whole part of the logarithm is kept apart from the rest, so precision
// does not fall as paths grow: a single fp32 logarithm is off by 1e-4 a step after 500 frames.
struct alignas(2 * sizeof(Real)) Probability {
  // The exponent of 0. It is finite so that differences of exponents are never NaN.
  static constexpr Real kNever = sizeof(Real) == 8 ? -1e307 : -1e37;

  Real factor;  // From 1 to 2 after a product, or NaN.
  Real exponent;

  __device__ static Probability zero() { return {1, kNever}; }
  __device__ static Probability of_log2(Real logarithm) {
    const Real bounded = logarithm < kNever ? kNever : logarithm;
    const Real whole = floor(bounded);
    return {power_of_two(bounded - whole), whole};
  }

  __device__ bool is_zero() const { return exponent <= kNever && factor == factor; }

  __device__ Probability operator+(Probability other) const {
    const Real scale = power_of_two(-abs(exponent - other.exponent));
    return {exponent >= other.exponent ? fma(other.factor, scale, factor)
                                       : fma(factor, scale, other.factor),
            max(exponent, other.exponent)};
  }

  __device__ Probability operator*(Probability other) const {
    const Real product = factor * other.factor;
    const Real power = leading_bit(product);
    return {product * reciprocal(power), max(exponent + other.exponent + log2_of(power), kNever)};
  }

 private:
  // The largest power of two in a positive x, and exact functions of such a power.
  __device__ static float leading_bit(float x) {
    return __uint_as_float(__float_as_uint(x) & 0x7F800000);
  }
  __device__ static float reciprocal(float power) {
    return __uint_as_float(0x7F000000 - __float_as_uint(power));
  }
  __device__ static float log2_of(float power) { return int(__float_as_uint(power) >> 23) - 127; }
  __device__ static double leading_bit(double x) {
    return __hiloint2double(__double2hiint(x) & 0x7FF00000, 0);
  }
  __device__ static double reciprocal(double power) {
    return __hiloint2double(0x7FE00000 - __double2hiint(power), 0);
  }
  __device__ static double log2_of(double power) { return (__double2hiint(power) >> 20) - 1023; }
};
