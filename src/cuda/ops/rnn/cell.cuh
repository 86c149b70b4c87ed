// Each cell's mathematics, for one unit of one sequence at one step. See problem/rnn.h.
#pragma once

#include "cuda/device/quick_sigmoid.cuh"
#include "cuda/device/types.cuh"
#include "cuda/ops/rnn/sweep.h"

// In the order of Rnn::Cell.
enum CellKind { kReluCell, kTanhCell, kLstmCell, kGruCell };

// kQuick is for GEMM operands of at most 11 significant bits: its absolute error is about 2^-22.
// The tanh.approx instruction is not used, as its 2^-11 is a bias that long sequences add up.
template <bool kQuick, class Real>
__device__ Real sigmoid_of(Real x) {
  if constexpr (kQuick) {
    return quick_falling_sigmoid(x * -kLog2E);
  } else {
    return 1 / (1 + exp(-x));
  }
}

template <bool kQuick, class Real>
__device__ Real tanh_of(Real x) {
  if constexpr (kQuick) {
    // Near zero the difference would cancel.
    return fabsf(x) < 0.03f ? x - x * x * x * (1.0f / 3) : 2 * sigmoid_of<true>(2 * x) - 1;
  } else {
    return tanh(x);
  }
}

// Besides h, a unit hands one value from step to step, its `carry`, which stays in Real:
//
//          carry forward   carry backward          saved        after backward()
//   plain  nothing         nothing                 h            d(a + r)
//   LSTM   c               dc                      i f g o c    di df dg do, o tanh(c')
//   GRU    h               the part of dh that     s z n r_n    ds dz da_n dr_n
//                          bypasses R
//
// The saved c is the one before the step, so a step's gradient needs no other step's row. A GRU's
// backward carry starts at 0, and is added to the last GEMM's result to give dhx.
template <int kKind, class Real, bool kQuick>
struct Cell {
  static constexpr int kGates = kKind == kLstmCell ? 4 : kKind == kGruCell ? 3 : 1;
  static constexpr int kSaved = kGates == 1 ? 1 : kGates + 1;

  // Which value after backward() is the gradient of a gate of r. That of a is at `gate` itself.
  __device__ static constexpr int recurrent_slot(int gate) {
    return kKind == kGruCell && gate == 2 ? 3 : gate;
  }

  Real lower, upper;

  __device__ explicit Cell(const glassdnn::cuda::rnn::Clip& clip)
      : lower(clip.lower), upper(clip.upper) {}

  // From a = W x + b_w and r = R h + b_r, returns the new h before any projection.
  __device__ Real forward(const Real (&a)[kGates], const Real (&r)[kGates], Real& carry,
                          Real (&saved)[kSaved]) const {
    if constexpr (kKind == kLstmCell) {
      const Real i = saved[0] = sigmoid_of<kQuick>(a[0] + r[0]);
      const Real f = saved[1] = sigmoid_of<kQuick>(a[1] + r[1]);
      const Real g = saved[2] = tanh_of<kQuick>(a[2] + r[2]);
      const Real o = saved[3] = sigmoid_of<kQuick>(a[3] + r[3]);
      saved[4] = carry;
      carry = clipped(f * carry + i * g);
      return o * tanh_of<kQuick>(carry);
    } else if constexpr (kKind == kGruCell) {
      const Real s = saved[0] = sigmoid_of<kQuick>(a[0] + r[0]);
      const Real z = saved[1] = sigmoid_of<kQuick>(a[1] + r[1]);
      const Real n = saved[2] = tanh_of<kQuick>(a[2] + s * r[2]);
      saved[3] = r[2];
      return carry = n + z * (carry - n);
    } else {
      const Real sum = a[0] + r[0];
      return saved[0] = kKind == kTanhCell ? tanh_of<kQuick>(sum) : sum < 0 ? 0 : sum;
    }
  }

  // `dh` is dy plus the later step's gradients times R, or plus dhy at a sequence's end. Only a GRU
  // uses `h`, this step's output.
  __device__ void backward(Real dh, Real h, Real& carry, Real (&saved)[kSaved]) const {
    if constexpr (kKind == kLstmCell) {
      const Real i = saved[0], f = saved[1], g = saved[2], o = saved[3], c = saved[4];
      const Real unclipped = f * c + i * g;
      const Real squashed = tanh_of<kQuick>(clipped(unclipped));
      const bool is_clipped = unclipped < lower || unclipped > upper;
      const Real dc = is_clipped ? 0 : carry + dh * (o * (1 - squashed * squashed));
      saved[0] = dc * (g * i * (1 - i));
      saved[1] = dc * (c * f * (1 - f));
      saved[2] = dc * (i * (1 - g * g));
      saved[3] = dh * (squashed * o * (1 - o));
      saved[4] = o * squashed;
      carry = dc * f;
    } else if constexpr (kKind == kGruCell) {
      const Real s = saved[0], z = saved[1], n = saved[2], r_n = saved[3];
      dh += carry;
      const Real dn = dh * ((1 - z) * (1 - n * n));
      saved[0] = dn * (r_n * s * (1 - s));
      saved[1] = dh * ((h - n) * (1 - z));  // h - n is z times (the earlier h - n).
      saved[2] = dn;
      saved[3] = dn * s;
      carry = dh * z;
    } else if constexpr (kKind == kTanhCell) {
      saved[0] = dh * (1 - saved[0] * saved[0]);
    } else {
      saved[0] = saved[0] <= 0 ? 0 : dh;
    }
  }

 private:
  // One nested condition would compile to a branch.
  __device__ Real clipped(Real c) const {
    c = c < lower ? lower : c;
    return c > upper ? upper : c;
  }
};
