// Conversions, and one function for each Operator of problem/expression.h.
#pragma once

#include "cuda/device/quick_exp2.cuh"
#include "cuda/device/random_numbers.h"
#include "cuda/device/types.cuh"

template <class T>
constexpr bool kIsInteger = kSame<T, i8> || kSame<T, u8> || kSame<T, int> || kSame<T, i64> ||
                            kSame<T, bool> || kSame<T, Bit>;

// Rounds `value` to T as store_element() does, and gives it as a float, double, int or i64.
template <class T, class From>
__device__ auto convert(From value) {
  if constexpr (kSame<T, bool> || kSame<T, Bit>) {
    return int(value != 0);
  } else if constexpr (sizeof(T) == 2) {
    return widen(narrow<T>(float(value)));
  } else if constexpr (!kIsInteger<T>) {
    return T(value);
  } else if constexpr (sizeof(T) == 1) {
    return min(max(convert<int>(value), kSame<T, i8> ? -128 : 0), kSame<T, i8> ? 127 : 255);
  } else if constexpr (kSame<From, float> && kSame<T, int>) {
    return __float2int_rn(value);
  } else if constexpr (!kIsInteger<From>) {
    return narrow<T>(value);
  } else if constexpr (sizeof(From) > sizeof(T)) {
    return int(min(max(i64(value), -0x8000'0000LL), 0x7FFF'FFFFLL));
  } else {
    return T(value);
  }
}

namespace operators {

// Activations are built on these. In fp32 they have no branch, and an error of a few roundings.
namespace quick {

__device__ inline double exp(double x) { return ::exp(x); }
__device__ inline double sigmoid(double x) { return 1 / (1 + ::exp(-x)); }
__device__ inline double normal_below(double x) { return normcdf(x); }

__device__ inline float exp2(float x) { return quick_exp2(x); }

__device__ inline float exp(float x) { return exp2(x * 1.44269504F); }

__device__ inline float sigmoid(float x) {
  float gate;
  asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(gate) : "f"(1 + exp(-x)));
  return gate;
}

// The polynomial is a minimax fit of log2 of the normal distribution's tail from 0 to 6, and keeps
// falling beyond. The tail's error is at most 1.2e-7, and up to 6 also at most 0.015%.
__device__ inline float normal_below(float x) {
  constexpr float kTerms[] = {1.23101727e-5F, -5.30312282e-5F, -4.6116364e-4F, 7.47596147e-3F,
                              -0.052762229F,  -0.45913133F,    -1.15111232F,   -1};
  float logarithm = -6.90441709e-7F;
#pragma unroll
  for (const float term : kTerms) logarithm = logarithm * fabsf(x) + term;
  const float tail = exp2(logarithm);
  return x > 0 ? 1 - tail : tail;
}

}  // namespace quick

// Integer arithmetic is unsigned, so that overflow wraps.
__device__ inline u32 wrapping(int value) { return value; }
__device__ inline u64 wrapping(i64 value) { return value; }
__device__ inline float wrapping(float value) { return value; }
__device__ inline double wrapping(double value) { return value; }

using ::atan2, ::ceil, ::cos, ::erf, ::exp, ::floor, ::log, ::max, ::min, ::pow, ::rsqrt, ::sin,
    ::sqrt, ::tan, ::tanh;

// clang-format off
template <class T> __device__ T neg(T a) { return -wrapping(a); }
template <class T> __device__ T add(T a, T b) { return wrapping(a) + wrapping(b); }
template <class T> __device__ T sub(T a, T b) { return wrapping(a) - wrapping(b); }
template <class T> __device__ T mul(T a, T b) { return wrapping(a) * wrapping(b); }
template <class T> __device__ T add_square(T a, T b) { return add(a, mul(b, b)); }
template <class T> __device__ T reciprocal(T a) { return 1 / a; }
template <class T> __device__ T min_nan(T a, T b) { return a != a || a < b ? a : b; }
template <class T> __device__ T max_nan(T a, T b) { return a != a || a > b ? a : b; }

template <class T> __device__ int equal(T a, T b) { return a == b; }
template <class T> __device__ int not_equal(T a, T b) { return a != b; }
template <class T> __device__ int greater(T a, T b) { return a > b; }
template <class T> __device__ int greater_equal(T a, T b) { return a >= b; }
template <class T> __device__ int less(T a, T b) { return a < b; }
template <class T> __device__ int less_equal(T a, T b) { return a <= b; }
template <class T> __device__ T select(T a, T b, int condition) { return condition ? a : b; }
// clang-format on

__device__ inline int logical_not(int a) { return !a; }
__device__ inline int logical_and(int a, int b) { return a & b; }
__device__ inline int logical_or(int a, int b) { return a | b; }

template <class T>
__device__ T abs(T a) {
  if constexpr (kIsInteger<T>) {
    return a < 0 ? neg(a) : a;
  } else {
    return fabs(a);
  }
}

template <class T>
__device__ T div(T a, T b) {
  return kIsInteger<T> && (b == 0 || b == -1) ? mul(a, b) : a / b;
}

template <class T>
__device__ T mod(T a, T b) {
  if constexpr (kIsInteger<T>) {
    return b == 0 || b == -1 ? 0 : a % b;
  } else {
    return fmod(a, b);
  }
}

template <class T>
__device__ T floor_mod(T a, T b) {
  const T remainder = mod(a, b);
  return remainder != 0 && (remainder < 0) != (b < 0) ? remainder + b : remainder;
}

// These only select, because branches on run-time clips would cost more than all else in an
// epilogue. With constant clips and no slope, the usual case, each clip is one instruction.
template <class Real>
__device__ Real relu(Real x, Real lower, Real upper, Real slope) {
  const Real raised = max(x, lower), lowered = min(raised, upper);
  const Real clipped = upper == Real(__int_as_float(0x7F800000)) ? raised : lowered;
  const Real sloped = lower + slope * (x - lower);
  const Real below = (slope == 0) | (x != x) ? lower : sloped;
  return (x > lower) | ((slope == 0) & (lower <= upper)) ? clipped : below;
}

template <class Real>
__device__ Real relu_nan(Real x, Real lower, Real upper, Real slope) {
  const Real result = relu(x, lower, upper, slope);
  return x != x ? x : result;
}

template <class Real>
__device__ Real relu_gradient(Real dy, Real x, Real lower, Real upper, Real slope) {
  const Real above = x < upper ? dy : 0, sloped = dy * slope;
  const Real below = slope == 0 ? 0 : sloped;
  return x > lower ? above : below;
}

template <class Real>
__device__ Real elu(Real x, Real alpha) {
  return x > 0 ? x : alpha * expm1(x);
}

template <class Real>
__device__ Real elu_gradient(Real dy, Real x, Real alpha) {
  return x > 0 ? dy : dy * alpha * quick::exp(x);
}

using quick::sigmoid;

template <class Real>
__device__ Real sigmoid_gradient(Real dy, Real x) {
  const Real small = sigmoid(-fabs(x));
  return dy * small * (1 - small);
}

template <class Real>
__device__ Real tanh_gradient(Real dy, Real x) {
  return sigmoid_gradient(4 * dy, 2 * x);
}

template <class Real>
__device__ Real softplus(Real x, Real beta) {
  return (max(beta * x, Real(0)) + log1p(quick::exp(-fabs(beta * x)))) * (1 / beta);
}

template <class Real>
__device__ Real softplus_gradient(Real dy, Real x, Real beta) {
  return dy * sigmoid(beta * x);
}

// The gradient of x * gate, where the gate is a sigmoid whose argument has the derivative `inner`.
template <class Real>
__device__ Real gated_gradient(Real dy, Real x, Real gate, Real inner) {
  return dy * gate * (1 + x * inner * (1 - gate));
}

template <class Real>
__device__ Real swish(Real x, Real beta) {
  return x * sigmoid(beta * x);
}

template <class Real>
__device__ Real swish_gradient(Real dy, Real x, Real beta) {
  return gated_gradient(dy, x, sigmoid(beta * x), beta);
}

constexpr double kNormalPeak = 0.39894228040143268;  // 1 / sqrt(2 pi)

template <class Real>
__device__ Real gelu(Real x) {
  return x * quick::normal_below(x);
}

template <class Real>
__device__ Real gelu_gradient(Real dy, Real x) {
  return dy * (quick::normal_below(x) + x * Real(kNormalPeak) * quick::exp(x * x * Real(-0.5)));
}

// The tanh form of GELU is x * sigmoid(x * (kGeluLinear + kGeluCubic * x^2)).
constexpr double kGeluLinear = 4 * kNormalPeak;
constexpr double kGeluCubic = kGeluLinear * 0.044715;

template <class Real>
__device__ Real gelu_gate(Real x) {
  return sigmoid(x * (Real(kGeluLinear) + Real(kGeluCubic) * x * x));
}

template <class Real>
__device__ Real gelu_tanh(Real x) {
  return x * gelu_gate(x);
}

template <class Real>
__device__ Real gelu_tanh_gradient(Real dy, Real x) {
  return gated_gradient(dy, x, gelu_gate(x), Real(kGeluLinear) + Real(3 * kGeluCubic) * x * x);
}

using glassdnn::cuda::RandomElement, glassdnn::cuda::RandomPlace;

__device__ inline float bernoulli(RandomPlace place, i64 seed, i64 offset, float probability) {
  return RandomElement(seed, offset, place).keeps(probability);
}

template <class Real>
__device__ Real uniform(RandomPlace place, i64 seed, i64 offset, Real least, Real most) {
  return least + (most - least) * RandomElement(seed, offset, place).fraction(0);
}

// The Box-Muller transform.
template <class Real>
__device__ Real normal(RandomPlace place, i64 seed, i64 offset, Real mean, Real deviation) {
  const RandomElement element(seed, offset, place);
  const Real radius = sqrt(-2 * log(1 - Real(element.fraction(0))));
  return mean + deviation * radius * cospi(2 * Real(element.fraction(1)));
}

}  // namespace operators
