// The formulas of problem/causal_convolution.h, on tiles along time. A Team is the threads of one
// channel's tile, and knows how they reach each other's values. It has:
//
//   save_sum(value, to)           Stores the sum over the owned slots.
//   Filters<kTaps, kCount>        A channel's filters. Their methods are collective.
//     (w, tap_stride, skip)       `skip` is added to the tap at lag 0.
//     forward(which, x, bias)
//     backward(which, x, dy)      Returns dx, and adds to the taps' gradients.
//     save(dw, tap_stride)
//     inspect(check)              Adds the values that tell this thread whether to repair.
#pragma once

#include "cuda/ops/causal/values.cuh"

template <class Team>
class PlainPass {
 public:
  __device__ PlainPass(const Operands& p, const ParameterOffsets& at)
      : filter_(static_cast<const T*>(p.w) + at.w, at.tap_stride, 0),
        bias_(widen(static_cast<const T*>(p.bias)[at.bias])) {}

  __device__ void run(const Values* inputs, Values* outputs) {
    const Values& x = inputs[0];
    if constexpr (BACKWARD) {
      Values dz = inputs[1];
      if constexpr (SILU) dz = dz * silu_slope(filter_.forward(0, x, bias_));
      outputs[0] = filter_.backward(0, x, dz);
      dbias_ += dz.sum();
    } else {
      const Values z = filter_.forward(0, x, bias_);
      outputs[0] = SILU ? silu(z) : z;
    }
  }

  __device__ void save(Real* partials, const ParameterOffsets& at) {
    filter_.save(partials + at.w, at.tap_stride);
    Team::save_sum(dbias_, partials + at.dbias);
  }

  __device__ bool needs_repair() const {
    FiniteCheck check;
    filter_.inspect(check);
    return check.failed();
  }

 private:
  typename Team::template Filters<TAPS, 1> filter_;
  Real bias_, dbias_ = 0;
};

template <class Team>
class GatedPass {
 public:
  __device__ GatedPass(const Operands& p, const ParameterOffsets& at)
      : projections_(static_cast<const T*>(p.projection) + at.projection, 1, 0),
        mixer_(static_cast<const T*>(p.w) + at.w, 1,
               widen(static_cast<const T*>(p.bias)[at.bias])) {}

  __device__ void run(const Values* inputs, Values* outputs) {
    const Values* x = inputs;
    Values p[kRowsOfX];
#pragma unroll
    for (int i = 0; i < kRowsOfX; ++i) p[i] = projections_.forward(i, x[i], 0);
    const Values v = p[1] * p[2];
    if constexpr (BACKWARD) {
      const Values &dgated = inputs[3], &y = inputs[4];
      outputs[0] = projections_.backward(0, x[0], dgated * y);
      const Values dy = dgated * p[0];
      const Values dv = mixer_.backward(0, v, dy);
      outputs[1] = projections_.backward(1, x[1], dv * p[2]);
      outputs[2] = projections_.backward(2, x[2], dv * p[1]);
      dbias_ += (dy * v).sum();
    } else {
      outputs[0] = mixer_.forward(0, v, 0);
      outputs[1] = outputs[0] * p[0];
      y_check_.add(outputs[0]);
    }
  }

  __device__ void save(Real* partials, const ParameterOffsets& at) {
    projections_.save(partials + at.dprojection, 1);
    mixer_.save(partials + at.w, 1);
    Team::save_sum(dbias_, partials + at.dbias);
  }

  __device__ bool needs_repair() const {
    FiniteCheck check = y_check_;
    projections_.inspect(check);
    mixer_.inspect(check);
    return check.failed();
  }

 private:
  typename Team::template Filters<PROJECTION_TAPS, kRowsOfX> projections_;
  typename Team::template Filters<TAPS, 1> mixer_;
  Real dbias_ = 0;
  // With the skip inside a tap, an infinite v can give an infinity where the definition has NaN.
  FiniteCheck y_check_;
};

#if PROJECTION_TAPS > 0
template <class Team>
using Pass = GatedPass<Team>;
#else
template <class Team>
using Pass = PlainPass<Team>;
#endif
