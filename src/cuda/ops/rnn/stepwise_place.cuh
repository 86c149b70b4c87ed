// What the stepwise kernels do for a thread's units. Macros: those of lanes.cuh, CELL, QUICK and
// PROJECTS.
#pragma once

#include "cuda/ops/rnn/cell.cuh"
#include "cuda/ops/rnn/lanes.cuh"
#include "cuda/ops/rnn/stepwise_parameters.h"

using namespace glassdnn::cuda;
using namespace glassdnn::cuda::rnn;

using ThisCell = Cell<CELL, Real, QUICK>;
constexpr int kGates = ThisCell::kGates;
constexpr int kSaved = ThisCell::kSaved;

// LANES units of one sequence, in direction blockIdx.y.
struct Place {
  const StepParameters& p;
  const Sweep& sweep;
  int sequence, unit;
  bool exists;
  int length;  // 0 unless the place exists.

  __device__ Place(const StepParameters& p, int sequence, int unit, bool exists)
      : p(p),
        sweep(p.sweeps[blockIdx.y]),
        sequence(sequence),
        unit(unit),
        exists(exists),
        length(exists ? p.sequences.length(sequence) : 0) {}

  __device__ int step_of(int turn, bool is_backward) const {
    return sweep.reversed == is_backward ? turn : p.sequences.steps - 1 - turn;
  }
  __device__ i64 in_gates(int step) const {
    return p.sequences.row(step, sequence) * sweep.gate_stride + unit;
  }
  __device__ i64 in_outputs(int step) const {
    return p.sequences.row(step, sequence) * sweep.output_stride + unit;
  }
  // In [batch][width], and in [direction][batch][width].
  __device__ i64 in_state(int width) const { return i64(sequence) * width + unit; }
  __device__ i64 in_workspace(int width) const {
    return i64(blockIdx.y) * p.sequences.batch * width + in_state(width);
  }

  __device__ Lanes load_carry() const {
    return Lanes::load<Real>(p.carries, in_workspace(p.hidden));
  }
  __device__ void store_carry(const Lanes& carry) const {
    carry.store<Real>(p.carries, in_workspace(p.hidden));
  }
  __device__ Lanes first_state() const {
    return Lanes::load_or_zero(sweep.first_state, in_state(p.state_size));
  }
  __device__ Lanes first_cell() const {
    return Lanes::load_or_zero(sweep.first_cell, in_state(p.hidden));
  }

  __device__ Lanes bias(const void* biases, int gate) const {
    return Lanes::load_or_zero(exists ? biases : nullptr, gate * p.hidden + unit);
  }

  // The GEMM's rows have kCount groups of `width` columns.
  template <int kCount>
  __device__ void add_sums(const StepGemm& gemm, int width, Lanes (&totals)[kCount]) const {
    const i64 part_size = i64(p.sequences.batch) * kCount * width;
    const i64 first = blockIdx.y * gemm.parts * part_size + in_state(kCount * width);
#pragma unroll(kCount == 1 ? 4 : 2)
    for (int part = 0; part < gemm.parts; ++part) {
#pragma unroll
      for (int i = 0; i < kCount; ++i) {
        totals[i] =
            totals[i] + Lanes::load<Real>(gemm.partials, first + part * part_size + i * width);
      }
    }
  }

  __device__ Lanes sums(const StepGemm& gemm, int width) const {
    Lanes total[1];
    add_sums(gemm, width, total);
    return total[0];
  }

  __device__ void emit(const Lanes& h, int step) const {
    h.store(p.recurrent.a, in_workspace(p.state_size));
    h.store(sweep.outputs, in_outputs(step));
  }

  __device__ Lanes state_gradient(int step) const {
    const bool is_last = step == (sweep.reversed ? 0 : length - 1);
    return Lanes::load(sweep.output_gradients, in_outputs(step)) +
           (is_last ? first_state() : sums(p.recurrent, p.state_size));
  }
};

// A forward step in two halves, so that a kernel can multiply while the loads are in flight.
struct ForwardStep {
  Vector<ELEMENT, LANES> inputs[kGates];
  Lanes carry;

  __device__ void load(const Place& place, int step) {
    carry = place.load_carry();
#pragma unroll
    for (int gate = 0; gate < kGates; ++gate) {
      inputs[gate] = fetch(place.sweep.gates, place.in_gates(step) + gate * place.p.hidden);
    }
  }

  __device__ void finish(const Place& place, int step, const Lanes (&input_biases)[kGates],
                         const Lanes (&r)[kGates]) {
    const StepParameters& p = place.p;
    Lanes a[kGates], saved[kSaved], h;
#pragma unroll
    for (int gate = 0; gate < kGates; ++gate)
      a[gate] = Lanes::of(inputs[gate]) + input_biases[gate];
#pragma unroll
    for (int i = 0; i < LANES; ++i) {
      Real unit_a[kGates], unit_r[kGates], unit_saved[kSaved];
      read_lane(a, i, unit_a);
      read_lane(r, i, unit_r);
      h.at[i] = ThisCell(p.clip).forward(unit_a, unit_r, carry.at[i], unit_saved);
      write_lane(unit_saved, i, saved);
    }
    const i64 in_gates = place.in_gates(step);
    if constexpr (PROJECTS) {
      h.store(p.projection.a, place.in_workspace(p.hidden));
    } else {
      place.emit(h, step);
    }
    place.store_carry(carry);
    if (!p.saves) return;
#pragma unroll
    for (int i = 0; i < kSaved; ++i) saved[i].store(place.sweep.gates, in_gates + i * p.hidden);
  }
};
