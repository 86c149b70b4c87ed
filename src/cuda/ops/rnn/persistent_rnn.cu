// A whole sweep in one launch, with the recurrent weights on chip. See persistent_shape.h.
#include "cuda/device/launch_order.cuh"
#include "cuda/ops/rnn/mask.cuh"
#include "cuda/ops/rnn/persistent_cursor.cuh"
#include "cuda/ops/rnn/persistent_exchange.cuh"
#include "cuda/ops/rnn/persistent_handover.cuh"

constexpr int kSaved = UnitCell::kSaved;

// What every stage holds from start to end.
struct Stage {
  const Exchange exchange;
  TimeCursor cursor;
  Handover handover;
  const bool has_cells = warp_has_cells();

  __device__ Stage(const PersistentParameters& p, Job job)
      : exchange(p, job),
        cursor(p.sequences, job.team, p.sweeps[job.sweep()].reversed != BACKWARD),
        handover(p, job) {
    handover.await(1);
  }

  // In each round, warps with cells call meanwhile() while values travel between members, and then
  // take(round), which uses the round's sums and sends the next round's values. Between them they
  // store all of the round's results, and load the inputs of at most two rounds later.
  //
  // No branch should lie between reading the sums and sending the next values. Cells without a step
  // therefore do the same arithmetic as the others, and discard it.
  template <class Meanwhile, class Take>
  __device__ __forceinline__ void run(Meanwhile meanwhile, Take take) {
    for (u32 round = 0; round < cursor.rounds(); ++round) {
      exchange.multiply(round, [&] {
        if (!has_cells) return;
        handover.pass(round, round + 2);
        meanwhile();
      });
      if (!has_cells) continue;
      take(round);
      cursor.advance();
    }
    handover.finish();
  }

  template <class Value>
  __device__ void send(u32 round, Value value) const {
    exchange.send_if(round < cursor.rounds(), round, value);
  }
};

__device__ inline UnitCell cell_of(const PersistentParameters& p) {
  UnitCell mathematics(p.clip);
  mathematics.lower = pinned(mathematics.lower);
  mathematics.upper = pinned(mathematics.upper);
  return mathematics;
}

#if !BACKWARD
__device__ inline void load_bias(float (&values)[kGates], const void* bias) {
  const bool exists = bias != nullptr && Seat().hidden_unit() < kHidden;
#pragma unroll
  for (u32 i = 0; i < kGates; ++i) values[i] = UnitColumn(bias, kHidden).load_or_zero({i, exists});
}

__device__ inline void run_layer(const PersistentParameters& p, Job job) {
  Stage stage(p, job);
  const TimeCursor& cursor = stage.cursor;
  const Sweep& sweep = p.sweeps[job.sweep()];
  const UnitColumn gates(sweep.gates, sweep.gate_stride);
  const UnitColumn outputs(sweep.outputs, sweep.output_stride);
  const UnitCell mathematics = cell_of(p);
  const bool saves = pinned(int(p.saves));
  float input_bias[kGates], recurrent_bias[kGates], h[kCells], carry[kCells];
  load_bias(input_bias, sweep.input_bias);
  load_bias(recurrent_bias, sweep.recurrent_bias);
  cursor.load(h, sweep.first_state);
  cursor.load(carry, CELL == kLstmCell ? sweep.first_cell : sweep.first_state);

  Element inputs[kCells][kGates] = {};
  const auto begin = [&](u32 round, int ahead) {
    stage.send(round, [&](int cell, int) { return h[cell]; });
    for_cells([&](int cell) { gates.load(cursor.row(cell, ahead), inputs[cell]); });
  };
  const auto meanwhile = [&] {
    for_cells([&](int cell) { gates.prefetch<kGates>(cursor.row(cell, TimeCursor::kHorizon)); });
  };
  const auto take = [&](u32 round) {
    float saved[kCells][kSaved];
    for_cells([&](int cell) {
      const PartialSums::OfUnit sums = stage.exchange.sums(round, cell);
      float a[kGates], r[kGates], next_carry = carry[cell];
#pragma unroll
      for (int i = 0; i < kGates; ++i) {
        a[i] = widen(inputs[cell][i]) + input_bias[i];
        r[i] = sums.at[i] + recurrent_bias[i];
      }
      const float next_h = mathematics.forward(a, r, next_carry, saved[cell]);
      h[cell] = cursor.row(cell).exists ? next_h : h[cell];
      carry[cell] = cursor.row(cell).exists ? next_carry : carry[cell];
    });
    begin(round + 1, 1);
    for_cells([&](int cell) {
      const Row row = cursor.row(cell);
      outputs.store(row, {h[cell]});
      gates.store({row.index, row.exists && saves}, saved[cell]);
    });
  };
  if (stage.has_cells) begin(0, 0);
  stage.run(meanwhile, take);

  cursor.store(h, sweep.last_state);
  if (CELL == kLstmCell) cursor.store(carry, sweep.last_cell);
}
#else
__device__ inline void run_layer(const PersistentParameters& p, Job job) {
  Stage stage(p, job);
  const TimeCursor& cursor = stage.cursor;
  const Sweep& sweep = p.sweeps[job.sweep()];
  const UnitColumn gates(sweep.gates, sweep.gate_stride);
  const UnitColumn outputs(sweep.outputs, sweep.output_stride);
  const UnitColumn output_gradients(sweep.output_gradients, sweep.output_stride);
  const UnitCell mathematics = cell_of(p);
  float dh[kCells], carry[kCells];
  cursor.load(dh, sweep.first_state);
  cursor.load(carry, CELL == kLstmCell ? sweep.first_cell : nullptr);

  Element saved[kCells][kSaved] = {}, dy[kCells][1] = {}, h[kCells][1] = {};
  const auto load = [&](int ahead) {
    for_cells([&](int cell) {
      const Row row = cursor.row(cell, ahead);
      gates.load(row, saved[cell]);
      output_gradients.load(row, dy[cell]);
      if (CELL == kGruCell) outputs.load(row, h[cell]);
    });
  };

  float values[kCells][kSaved];
  const auto begin = [&](u32 round, int ahead) {
    for_cells([&](int cell) {
      float next_carry = carry[cell];
#pragma unroll
      for (int i = 0; i < kSaved; ++i) values[cell][i] = widen(saved[cell][i]);
      mathematics.backward(dh[cell] + widen(dy[cell][0]), widen(h[cell][0]), next_carry,
                           values[cell]);
      carry[cell] = cursor.row(cell, ahead).exists ? next_carry : carry[cell];
    });
    stage.send(round, [&](int cell, int gate) {
      return cursor.row(cell, ahead).exists ? values[cell][UnitCell::recurrent_slot(gate)] : 0;
    });
    load(ahead + 1);
  };
  const auto meanwhile = [&] {
    for_cells([&](int cell) {
      gates.store(cursor.row(cell), values[cell]);
      const Row later = cursor.row(cell, TimeCursor::kHorizon);
      gates.prefetch<kSaved>(later);
      output_gradients.prefetch<1>(later);
      if (CELL == kGruCell) outputs.prefetch<1>(later);
    });
  };
  const auto take = [&](u32 round) {
    for_cells([&](int cell) {
      const float sum = stage.exchange.sums(round, cell).at[0];
      dh[cell] = cursor.row(cell).exists ? sum : dh[cell];
    });
    begin(round + 1, 1);
  };
  load(0);
  if (stage.has_cells) begin(0, 0);
  stage.run(meanwhile, take);

  if (CELL == kGruCell) for_cells([&](int cell) { dh[cell] += carry[cell]; });
  cursor.store(dh, sweep.last_state);
  if (CELL == kLstmCell) cursor.store(carry, sweep.last_cell);
}
#endif

// Forward, takes a layer's outputs to the next one's gates. Backward, takes a layer's gates to the
// gradients of the outputs below. That is a layer's round without its cells.
__device__ inline void run_relay(const PersistentParameters& p, Job job) {
  Stage stage(p, job);
  const TimeCursor& cursor = stage.cursor;
  const Sweep& lower = p.sweeps[job.sweep() + BACKWARD];
  const Sweep& upper = p.sweeps[job.sweep() + !BACKWARD];
  const UnitColumn gates(upper.gates, upper.gate_stride);
  const UnitColumn outputs(BACKWARD ? lower.output_gradients : lower.outputs, lower.output_stride);
  const bool drops = pinned(int(lower.output_mask.key != nullptr));
  const auto dropped = [&](float value, Row row) {
    return MaskPiece(lower.output_mask, row.index, Seat().hidden_unit()).apply(value);
  };

  Element inputs[kCells][kValues] = {};
  const auto load = [&](int ahead) {
    for_cells([&](int cell) {
      (BACKWARD ? gates : outputs).load(cursor.row(cell, ahead), inputs[cell]);
    });
  };
  const auto begin = [&](u32 round, int ahead) {
    stage.send(round, [&](int cell, int i) {
      const float value = widen(inputs[cell][i]);
      return !BACKWARD && drops ? dropped(value, cursor.row(cell, ahead)) : value;
    });
    load(ahead + 1);
  };
  const auto take = [&](u32 round) {
    PartialSums::OfUnit sums[kCells];
    for_cells([&](int cell) { sums[cell] = stage.exchange.sums(round, cell); });
    begin(round + 1, 1);
    for_cells([&](int cell) {
      if (BACKWARD && drops) sums[cell].at[0] = dropped(sums[cell].at[0], cursor.row(cell));
      (BACKWARD ? outputs : gates).store(cursor.row(cell), sums[cell].at);
    });
  };
  load(0);
  if (stage.has_cells) begin(0, 0);
  stage.run([] {}, take);
}

// Cuts the weights into fragments, empties the mailboxes and clears the counts.
// The grid is fragments x members x stages.
extern "C" __global__ void __launch_bounds__(kPersistentThreads)
    persistent_rnn_setup(const __grid_constant__ PersistentParameters p) {
  constexpr int kMailboxStores = kShape.mailbox_bytes() / sizeof(uint4);
  constexpr u32 kEmpty = MailedVectors::kEmpty;
  const int block = (blockIdx.z * kMembers + blockIdx.y) * kFragments + blockIdx.x;
  const int thread = block * kPersistentThreads + threadIdx.x;
  const int threads = gridDim.z * kMembers * kFragments * kPersistentThreads;
  wait_for_prior_kernels();

  const Job job{int(blockIdx.z)};
  const void* weights = job.is_relay() ? p.sweeps[job.sweep() + !BACKWARD].input_weights
                                       : p.sweeps[job.sweep()].recurrent_weights;
  static_cast<uint4*>(p.fragments)[thread] =
      gather_fragment(static_cast<const Element*>(weights), blockIdx.y, blockIdx.x);
  const int counts = OVERLAPS ? 1 + gridDim.z * p.teams * kMembers * kPersistentWarps : 0;
  for (int i = thread; i < counts; i += threads) p.counts[i] = 0;
  for (int i = thread; i < int(gridDim.z) * p.teams * kMailboxStores; i += threads) {
    static_cast<uint4*>(p.mailboxes)[i] = {kEmpty, kEmpty, kEmpty, kEmpty};
  }
}

extern "C" __global__ void __launch_bounds__(kPersistentThreads, 1)
    persistent_rnn(const __grid_constant__ PersistentParameters p) {
  wait_for_prior_kernels();
  const Job job = take_job(p);
  if (job.is_relay()) {
    run_relay(p, job);
  } else {
    run_layer(p, job);
  }
}
