// The kernels multiply by padding zeros that the definition lacks, such as the gaps'. Zero times an
// infinity or a NaN can give a spurious NaN, but a finite result is always right. So a part that
// may have met such a value ends by recomputing its non-finite results from the definition.
#pragma once

#include "cuda/ops/causal/definition.cuh"

// The positions that a part owns, counted through a channel's sequences without gaps.
struct Span {
  i64 begin, end;
};

// Reads blockIdx.x again, opaquely. Values recomputed from it after the main loop then occupy no
// registers during that loop.
__device__ inline u32 block_again() {
  u32 block;
  asm volatile("mov.u32 %0, %%ctaid.x;" : "=r"(block));
  return block;
}

// Threads share the work by their `rank`, and must see each other's stores.
__device__ inline void repair(const Operands& p, i64 channel, i64 part, Span span, int rank,
                              int threads) {
  const i64 count = min(span.end, p.elements / p.channels) - span.begin;
  const auto visit = [&](i64 i, auto visitor) {
    return visitor(Sequence(p, channel, (span.begin + i) / p.length),
                   int((span.begin + i) % p.length));
  };
#pragma unroll 1
  for (i64 i = rank; i < count; i += threads) {
    visit(i, [](const Sequence& sequence, int t) {
#pragma unroll 1
      for (int index = 0; index < kOutputs; ++index) {
        T& stored = sequence.stored_output(index, t);
        if (!is_finite(widen(stored))) stored = narrow<T>(sequence.output(index, t));
      }
    });
  }
  if constexpr (BACKWARD) {
    const ParameterOffsets at(p, channel);
    const auto repair_sum = [&](i64 offset, auto term) {
      Real& stored = partial_row(p, part)[offset];
      if (!is_finite(stored)) stored = sum_of(count, [&](i64 i) { return visit(i, term); });
    };
#pragma unroll 1
    for (int lag = rank; lag < TAPS; lag += threads) {
      repair_sum(at.w + tap_offset<TAPS>(0, lag, at.tap_stride),
                 [=](const Sequence& sequence, int t) { return sequence.dw_term(lag, t); });
    }
    if (rank == 0) {
      repair_sum(at.dbias, [](const Sequence& sequence, int t) { return sequence.dbias_term(t); });
    }
#pragma unroll 1
    for (int index = rank; kGated && index < kRowsOfX * PROJECTION_TAPS; index += threads) {
      const int which = index % kRowsOfX, lag = index / kRowsOfX;
      repair_sum(at.dprojection + tap_offset<PROJECTION_TAPS>(which, lag, 1),
                 [=](const Sequence& sequence, int t) {
                   return sequence.dprojection_term(which, lag, t);
                 });
    }
  }
}
