// Where a thread's cells find their values in memory, round by round.
//
// A round lasts about a thousand cycles, and few warps are there to hide an instruction's latency.
// So rows are worked out once, rounds ahead, and accesses are predicated instead of branched to.
#pragma once

#include "cuda/device/packed_vector.cuh"
#include "cuda/ops/rnn/persistent_config.cuh"

struct Row {
  u32 index;
  bool exists;
};

// The column of the thread's unit in a matrix. Its further values follow every kHidden elements.
class UnitColumn {
 public:
  __device__ UnitColumn(const void* matrix, i64 stride)
      : first_(pinned(u64(matrix) + Seat().hidden_unit() * sizeof(Element))),
        row_bytes_(pinned(u32(stride * sizeof(Element)))) {}

  // Keeps `values` unless the row exists.
  template <int kCount>
  __device__ void load(Row row, Element (&values)[kCount]) const {
    const Element* first = at(row);
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      if (row.exists) values[i] = first[i * kHidden];
    }
  }
  __device__ float load_or_zero(Row row) const { return row.exists ? widen(*at(row)) : 0; }

  template <int kCount>
  __device__ void store(Row row, const float (&values)[kCount]) const {
    Element* first = at(row);
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      if (row.exists) first[i * kHidden] = narrow<Element>(values[i]);
    }
  }

  // Eight lanes have neighbouring units of one row, and each asks for another value.
  template <int kCount>
  __device__ void prefetch(Row row) const {
    const int value = threadIdx.x % 8;
    const Element* address = at(row) + value * kHidden;
    if (row.exists && value < kCount) prefetch_to_l2(address);
  }

 private:
  __device__ Element* at(Row row) const {
    const u64 address = pinned(first_ + u64(row.index) * row_bytes_);
    return static_cast<Element*>(__cvta_global_to_generic(address));
  }

  u64 first_;
  u32 row_bytes_;
};

// Tracks the rows of a thread's cells from one time step to the next.
class TimeCursor {
 public:
  // A round can be shorter than a trip to DRAM, so inputs are prefetched into L2 this far ahead.
  static constexpr int kHorizon = 5;

  __device__ TimeCursor(const Sequences& sequences, int team, bool descends)
      : first_rows_(sequences.first_rows),
        step_rows_(pinned(sequences.step_rows)),
        first_sequence_(team * kColumns + Seat().first_column),
        batch_(sequences.batch) {
    for (int i = team * kColumns; i < min((team + 1) * kColumns, batch_); ++i) {
      rounds_ = max(rounds_, sequences.length(i));
    }
    packed_steps_ = pinned(first_rows_ ? rounds_ : 0);
    step_ = descends ? rounds_ - 1 : 0;
    direction_ = pinned(descends ? -1 : 1);
#pragma unroll
    for (int cell = 0; cell < kCells; ++cell) {
      const Row own = state_row(cell, true);
      lengths_[cell] = own.exists ? sequences.length(own.index) : 0;
      own_rows_[cell] = pinned(own.index * sequences.sequence_rows);
    }
#pragma unroll
    for (int ahead = 0; ahead < kKnown; ++ahead) rows_[ahead] = first_row(ahead);
  }

  // The length of the team's longest sequence.
  __device__ u32 rounds() const { return rounds_; }

  // The cell's row in this round, or in one up to kHorizon later.
  __device__ Row row(int cell, int ahead = 0) const {
    return {rows_[ahead] + own_rows_[cell], step(ahead) < lengths_[cell]};
  }
  // Its row in a state, which may be null.
  __device__ Row state_row(int cell, bool has_state) const {
    const int sequence = first_sequence_ + cell * kColumnStride;
    return {u32(sequence),
            has_state && Seat().has(cell) && Seat().hidden_unit() < kHidden && sequence < batch_};
  }

  __device__ void advance() {
    step_ += direction_;
#pragma unroll
    for (int ahead = 1; ahead < kKnown; ++ahead) rows_[ahead - 1] = rows_[ahead];
    rows_[kKnown - 1] = first_row(kKnown - 1);
  }

  __device__ void load(float (&values)[kCells], const void* state) const {
    for_cells([&](int cell) {
      values[cell] = UnitColumn(state, kHidden).load_or_zero(state_row(cell, state != nullptr));
    });
  }
  __device__ void store(const float (&values)[kCells], void* state) const {
    for_cells([&](int cell) {
      UnitColumn(state, kHidden).store(state_row(cell, state != nullptr), {values[cell]});
    });
  }

 private:
  // The last may still be on its way from memory.
  static constexpr int kKnown = kHorizon + 2;

  __device__ u32 step(int ahead) const { return step_ + ahead * direction_; }
  __device__ u32 first_row(int ahead) const {
    return step(ahead) < packed_steps_ ? first_rows_[step(ahead)] : step(ahead) * step_rows_;
  }

  const int* const first_rows_;
  const int step_rows_, first_sequence_, batch_;
  int rounds_ = 0, direction_;
  u32 step_, packed_steps_;
  u32 lengths_[kCells], own_rows_[kCells], rows_[kKnown];
};
