// The mathematics of one channel, for all batch norm kernels. Macros: ELEMENT, PASS, RELU,
// PROPAGATES_NAN, and HAS_Z, which in the backward pass means that dz is wanted.
#pragma once

#include "cuda/device/strided_walk.cuh"
#include "cuda/ops/batch_norm/operands.h"

using namespace glassdnn::cuda::batch_norm;

// In the order of BatchNorm::Pass.
enum Pass { kTraining, kInference, kBackward };

using Element = ELEMENT;
using Real = Wide<Element>;
using Op = BatchNormOperands;

// The mean of some values, and the sum of their squared distances from it.
template <class Number>
struct Moments {
  Number count, mean, squares;

  // Chan's update. No large numbers cancel, and equal values keep exactly their mean.
  __device__ void merge(Moments other) {
    const Number total = count + other.count;
    const Number share = count == 0 ? 1 : quotient(other.count, total);
    const Number distance = other.mean - mean;
    mean += distance * share;
    squares += other.squares + distance * (distance * (count * share));
    count = total;
  }

  // From the sums of x - shift and of its square. `shift` is near the values.
  __device__ static Moments of(Number count, Number shift, Number sum, Number square_sum) {
    if (count == 0) return {};
    const Number distance = quotient(sum, count);
    const Number squares = square_sum - sum * distance;
    return {count, shift + distance, squares < 0 ? 0 : squares};
  }

  __device__ Real inverse_deviation(const Op& op) const {
    return 1 / sqrt(Real(squares / count) + Real(op.epsilon));
  }

 private:
  // `b` is a count, so a bare reciprocal needs none of a full division's range scaling.
  __device__ static float quotient(float a, float b) {
    float reciprocal;
    asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(reciprocal) : "f"(b));
    return a * reciprocal;
  }
  __device__ static double quotient(double a, double b) { return a / b; }
};

// The sums of dy and of dy * (x - mean).
template <class Number>
struct GradientSums {
  Number plain, weighted;

  __device__ void merge(GradientSums other) {
    plain += other.plain;
    weighted += other.weighted;
  }
};

// The mean is subtracted first, so that a constant channel gives exactly the bias.
struct ForwardTransform {
  Real mean, gain, bias;

  __device__ Real operator()(Real x, Real z) const {
    Real y = (x - mean) * gain + bias;
    if constexpr (HAS_Z) y += z;
    if constexpr (!RELU) return y;
    return PROPAGATES_NAN ? (y <= 0 ? 0 : y) : max(y, Real(0));
  }
};

struct BackwardTransform {
  Real mean, gain, slope, offset;

  __device__ Real operator()(Real x, Real dy) const {
    return dy * gain + ((x - mean) * slope + offset);
  }
};

// A channel's inputs. They are read together, so that their latencies overlap.
struct Channel {
  i64 index;
  Real scale, bias;
  Real mean, inverse_deviation;  // Unless they come from x.
  Real old_mean, old_variance;   // The running statistics, if training keeps part of them.

  __device__ static Channel load(const Op& op, i64 index, bool saved_statistics) {
    Channel channel{index, read<Real>(op.scale, index)};
    if constexpr (PASS != kBackward) channel.bias = read<Real>(op.bias, index);
    if constexpr (PASS == kTraining) {
      const Real kept = 1 - op.momentum;
      if (kept != 0 && op.running_mean) channel.old_mean = read<Real>(op.running_mean, index);
      if (kept != 0 && op.running_variance) {
        channel.old_variance = read<Real>(op.running_variance, index);
      }
    } else if constexpr (PASS == kInference) {
      channel.mean = read<Real>(op.running_mean, index);
      channel.inverse_deviation =
          1 / sqrt(read<Real>(op.running_variance, index) + Real(op.epsilon));
    } else if (saved_statistics) {
      channel.mean = read<Real>(op.saved_mean, index);
      channel.inverse_deviation = read<Real>(op.saved_inverse_deviation, index);
    }
    return channel;
  }

  template <class Number>
  __device__ void adopt(const Op& op, Moments<Number> moments) {
    mean = moments.mean;
    inverse_deviation = moments.inverse_deviation(op);
  }

  __device__ ForwardTransform forward() const { return {mean, scale * inverse_deviation, bias}; }

  template <class Number>
  __device__ BackwardTransform backward(GradientSums<Number> sums, Number count) const {
    const Real gain = scale * inverse_deviation;
    const Real correlation = Real(sums.weighted / count) * inverse_deviation * inverse_deviation;
    return {mean, gain, -gain * correlation, -gain * Real(sums.plain / count)};
  }

  // One thread for each channel calls one of these.
  template <class Number>
  __device__ void save(const Op& op, Moments<Number> moments) const {
    const auto store = [&](void* array, Real value) {
      if (array) write<Real>(array, index, value);
    };
    const Real momentum = op.momentum;
    const Real kept = 1 - op.momentum;
    const Real unbiased = moments.squares / max(moments.count - 1, Number(1));
    store(op.saved_mean, mean);
    store(op.saved_inverse_deviation, inverse_deviation);
    store(op.running_mean, momentum * mean + kept * old_mean);
    store(op.running_variance, momentum * unbiased + kept * old_variance);
  }

  template <class Number>
  __device__ void save(const Op& op, GradientSums<Number> sums) const {
    write<Real>(op.scale_gradient, index, sums.weighted * inverse_deviation, op.parameter_blend);
    write<Real>(op.bias_gradient, index, sums.plain, op.parameter_blend);
  }
};
