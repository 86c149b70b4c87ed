// The pointwise parts of the stepwise recurrence, which alternate with GEMMs. Macros: those of
// stepwise_place.cuh.
//
//   forward    begin, then in each turn: GEMM, step[, GEMM, commit]; then end
//   backward   begin, then in each turn: [collect, GEMM,] step, GEMM; then end
//
// A turn is one iteration of the time loop, which the two directions map to different steps. A
// sequence that lacks a step leaves its row of the GEMM's A operand alone. That row's results are
// thus meaningless before its first step, and stay the same after its last.
#include "cuda/device/launch_order.cuh"
#include "cuda/ops/rnn/stepwise_place.cuh"

// This thread's place, in rows of `width` units. It also waits for the prior kernels.
__device__ Place own_place(const StepParameters& p, int width) {
  const i64 first = (i64(blockIdx.x) * kStepThreads + threadIdx.x) * LANES;
  const i64 sequence = first / width;
  wait_for_prior_kernels();
  return Place(p, sequence, first - sequence * width, sequence < p.sequences.batch);
}

#define STEP_KERNEL extern "C" __global__ void __launch_bounds__(kStepThreads)

STEP_KERNEL begin_forward(const __grid_constant__ StepParameters p) {
  const Place place = own_place(p, p.hidden);
  if (!place.exists) return;
  place.store_carry(CELL == kGruCell ? place.first_state() : place.first_cell());
  if (place.unit >= p.state_size) return;
  place.first_state().store(p.recurrent.a, place.in_workspace(p.state_size));
}

STEP_KERNEL step_forward(const __grid_constant__ StepParameters p, const int turn) {
  const Place place = own_place(p, p.hidden);
  const int step = place.step_of(turn, false);
  if (step >= place.length) return;
  ForwardStep cells;
  cells.load(place, step);
  Lanes input_biases[kGates], r[kGates];
#pragma unroll
  for (int gate = 0; gate < kGates; ++gate) {
    input_biases[gate] = place.bias(place.sweep.input_bias, gate);
    r[gate] = place.bias(place.sweep.recurrent_bias, gate);
  }
  place.add_sums(p.recurrent, p.hidden, r);
  cells.finish(place, step, input_biases, r);
}

STEP_KERNEL commit_projection(const __grid_constant__ StepParameters p, const int turn) {
  const Place place = own_place(p, p.state_size);
  const int step = place.step_of(turn, false);
  if (step < place.length) place.emit(place.sums(p.projection, p.state_size), step);
}

STEP_KERNEL end_forward(const __grid_constant__ StepParameters p) {
  const Place place = own_place(p, p.hidden);
  const Sweep& sweep = place.sweep;
  if (!place.exists) return;
  if (sweep.last_cell) place.load_carry().store(sweep.last_cell, place.in_state(p.hidden));
  if (!sweep.last_state || place.unit >= p.state_size) return;
  Lanes::load(p.recurrent.a, place.in_workspace(p.state_size))
      .store(sweep.last_state, place.in_state(p.state_size));
}

STEP_KERNEL begin_backward(const __grid_constant__ StepParameters p) {
  const Place place = own_place(p, p.hidden);
  if (place.exists) place.store_carry(place.first_cell());
}

STEP_KERNEL collect_state_gradient(const __grid_constant__ StepParameters p, const int turn) {
  const Place place = own_place(p, p.state_size);
  const int step = place.step_of(turn, true);
  if (step >= place.length) return;
  const Lanes dh = place.state_gradient(step);
  dh.store(p.projection.a, place.in_workspace(p.state_size));
  dh.store(place.sweep.state_gradients,
           p.sequences.row(step, place.sequence) * p.state_size + place.unit);
}

STEP_KERNEL step_backward(const __grid_constant__ StepParameters p, const int turn) {
  const Place place = own_place(p, p.hidden);
  const Sweep& sweep = place.sweep;
  const int step = place.step_of(turn, true);
  if (step >= place.length) return;

  Lanes saved[kSaved];
  const i64 in_gates = place.in_gates(step);
#pragma unroll
  for (int i = 0; i < kSaved; ++i) saved[i] = Lanes::load(sweep.gates, in_gates + i * p.hidden);
  Lanes carry = place.load_carry();
  const Lanes h = CELL == kGruCell ? Lanes::load(sweep.outputs, place.in_outputs(step)) : Lanes();
  const Lanes dh = PROJECTS ? place.sums(p.projection, p.hidden) : place.state_gradient(step);
#pragma unroll
  for (int i = 0; i < LANES; ++i) {
    Real unit_saved[kSaved];
    read_lane(saved, i, unit_saved);
    ThisCell(p.clip).backward(dh.at[i], h.at[i], carry.at[i], unit_saved);
    write_lane(unit_saved, i, saved);
  }
  place.store_carry(carry);
#pragma unroll
  for (int gate = 0; gate < kGates; ++gate) {
    saved[ThisCell::recurrent_slot(gate)].store(
        p.recurrent.a, place.in_workspace(kGates * p.hidden) + gate * p.hidden);
  }
#pragma unroll
  for (int i = 0; i < kSaved; ++i) saved[i].store(sweep.gates, in_gates + i * p.hidden);
}

STEP_KERNEL end_backward(const __grid_constant__ StepParameters p) {
  const Place place = own_place(p, p.hidden);
  const Sweep& sweep = place.sweep;
  if (!place.exists) return;
  const Lanes carry = place.load_carry();
  if (sweep.last_cell) carry.store(sweep.last_cell, place.in_state(p.hidden));
  if (!sweep.last_state || place.unit >= p.state_size) return;
  const Lanes dh = place.length == 0 ? place.first_state() : place.sums(p.recurrent, p.state_size);
  (CELL == kGruCell ? dh + carry : dh).store(sweep.last_state, place.in_state(p.state_size));
}
