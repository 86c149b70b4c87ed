// Activations and their gradients. Macros: those of map.cuh, ACTIVATION, BACKWARD, and LEAKS for a
// ReLU with a slope.
#include "cuda/device/quick_sigmoid.cuh"
#include "cuda/ops/pointwise/activation.cuh"
#include "cuda/walk/map.cuh"

// The error of the approximate instructions is a small fraction of a 16-bit result's ulp.
constexpr bool kApproximates = sizeof(RESULT) == 2;

__device__ Real sigmoid(Real x) {
  if constexpr (kApproximates) return quick_falling_sigmoid(-kLog2E * x);
  return 1 / (1 + exp(-x));
}

// tanh.approx can be off by a whole fp16 ulp. Here the subtraction and the shortcut near 0 both
// stay within a relative 5e-5.
__device__ float approximate_tanh(float x) {
  const float far = 1 - 2 * quick_falling_sigmoid(2 * kLog2E * x);
  return fabsf(x) < 0x1p-7f ? x : far;
}

// Each gradient takes what general_activation.cpp lists for it.
struct Gradient : Activator<ACTIVATION, Real> {
  using Activator::Activator;

  __device__ Real operator()(Real dy) const { return dy; }

  __device__ Real operator()(Real dy, Real x_or_y) const {
    if constexpr (ACTIVATION == kRelu) {
      const Real below = LEAKS ? dy * coefficient : 0;
      const Real above = x_or_y < upper ? dy : 0;
      return x_or_y > lower ? above : below;
    } else if constexpr (ACTIVATION == kSigmoid) {
      return dy * x_or_y * (1 - x_or_y);
    } else if constexpr (ACTIVATION == kTanh) {
      return dy * (1 - x_or_y * x_or_y);
    } else {
      const Real scaled = coefficient * x_or_y;
      const Real gate = sigmoid(scaled);
      return dy * gate * (1 + scaled * (1 - gate));
    }
  }

  __device__ Real operator()(Real dy, Real x, Real y) const {
    return x > 0 ? dy : dy * (y + coefficient);
  }
};

struct Forward : Activator<ACTIVATION, Real> {
  using Activator::Activator;

  __device__ Real operator()(Real x) const {
    if constexpr (ACTIVATION == kRelu && !LEAKS) {
      // Only selects, because the general form branches on every element.
      const Real above = min(x, upper);
      const Real clipped = x > lower ? above : lower;
      return propagates_nan & (x != x) ? x : clipped;
    }
    if constexpr (ACTIVATION == kSigmoid) return sigmoid(x);
    if constexpr (ACTIVATION == kSwish) return x * sigmoid(coefficient * x);
    if constexpr (ACTIVATION == kTanh && kApproximates) return approximate_tanh(x);
    return Activator::operator()(x);
  }
};

extern "C" __global__ void __launch_bounds__(kMapThreads)
    activation(const __grid_constant__ MapParameters p, const ActivationParameters parameters) {
#if BACKWARD
  map(p, Gradient(parameters));
#else
  map(p, Forward(parameters));
#endif
}
