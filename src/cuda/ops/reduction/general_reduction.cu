// Reduces a tensor of any strides over any axes. Macros: those of operation.cuh, RESULT_ELEMENT,
// VECTOR (elements per load), ACROSS (whether a vector's elements belong to different results) and
// AXES (of a line: 1, 2, or 3 for more).
#include "cuda/device/launch_order.cuh"
#include "cuda/device/staging.cuh"
#include "cuda/device/team.cuh"
#include "cuda/ops/reduction/operation.cuh"
#include "cuda/ops/reduction/parameters.h"

using namespace glassdnn::cuda;
using namespace glassdnn::cuda::reduction;

using Element = ELEMENT;
using Whole = StagedVector<Element, VECTOR>;
using Lines = ReductionLines;
constexpr int kPartials = ACROSS ? VECTOR : 1;
constexpr int kBatch = VECTOR == 1 ? 8 : 4;  // Loads in flight.

// Fewer blocks where 64 registers per thread are not enough.
constexpr int kResidentBlocks = (ACROSS && INDICES) || AXES > 2 || sizeof(Real) == 8 ? 2 : 4;

// Steps through a line's vectors without dividing, unless the line has more than two axes.
class Cursor {
 public:
  __device__ Cursor(const Lines& shape, i64 extent, i64 first, i64 step)
      : shape_(shape), extent_(extent), inner_(first), inner_step_(step) {
    if constexpr (AXES > 1) {
      outer_ = first / extent;
      inner_ -= outer_ * extent;
      outer_step_ = step / extent;
      inner_step_ -= outer_step_ * extent;
    }
  }

  __device__ bool inside() const {
    return AXES > 1 ? outer_ < shape_.outer.count : inner_ < extent_;
  }

  __device__ Offsets<2> place() const {
    Offsets<2> at;
#pragma unroll
    for (int i = 0; i < 2; ++i) {
      at.of[i] =
          inner_ * shape_.strides.of[i] + (AXES == 2 ? outer_ * shape_.outer.strides[0][i] : 0);
    }
    return AXES > 2 ? shape_.outer.at(outer_, at) : at;
  }

  __device__ void advance() {
    inner_ += inner_step_;
    if constexpr (AXES > 1) {
      const bool wraps = inner_ >= extent_;
      inner_ -= wraps ? extent_ : 0;
      outer_ += outer_step_ + wraps;
    }
  }

 private:
  const Lines& shape_;
  i64 extent_, inner_, inner_step_, outer_ = 0, outer_step_ = 0;
};

// Merges a cursor's vectors. `x` points to the line's first, whose term is `first_term`.
__device__ void gather(const Element* x, u32 first_term, u32 term_step, Cursor cursor,
                       Partial (&partials)[kPartials]) {
  while (cursor.inside()) {
    Whole vectors[kBatch];
    u32 terms[kBatch];
    bool wanted[kBatch];
#pragma unroll
    for (int i = 0; i < kBatch; ++i, cursor.advance()) {
      // Past the end it reloads the first vector, because loads behind branches are serialized.
      const Offsets<2> at = cursor.place();
      wanted[i] = cursor.inside();
      vectors[i] = *Whole::at(x, wanted[i] ? at.of[Lines::kX] : 0);
      terms[i] = first_term + at.of[Lines::kNumber];
    }
    // Reducing each batch separately also shortens the chain of roundings.
#pragma unroll
    for (int result = 0; result < kPartials; ++result) {
      Partial batch;
#pragma unroll
      for (int i = 0; i < kBatch; ++i) {
        Partial vector = Partial::of(vectors[i][result], terms[i]);
#pragma unroll
        for (int j = 1; j < VECTOR / kPartials; ++j) {
          vector.merge(Partial::of(vectors[i][j], terms[i] + j * term_step));
        }
        if (i == 0) {
          batch = vector;
        } else {
          batch.merge(wanted[i] ? vector : Partial::empty());
        }
      }
      partials[result].merge(batch);
    }
  }
}

// Writes result `within` of the line at `origin`.
__device__ void finish(const ReductionOperands& op, const Lines& shape, Offsets<3> origin,
                       int within, Partial total, i64 terms) {
  const auto offset = [&](int i) { return origin.of[i] + within * shape.within_vector.of[i]; };
  RESULT_ELEMENT* y = static_cast<RESULT_ELEMENT*>(op.y) + offset(Lines::kY);
  Real value = Real(op.blend.alpha) * total.result(terms);
  if (op.blend.beta != 0) value += Real(op.blend.beta) * widen(*y);
  *y = narrow<RESULT_ELEMENT>(value);
#if INDICES
  op.indices[offset(Lines::kNumber)] = total.index;
#endif
}

// The grid's y axis counts the pieces.
extern "C" __global__ void __launch_bounds__(kReductionThreads, kResidentBlocks)
    reduce_lines(const ReductionOperands op, const __grid_constant__ Lines shape, const i64 terms) {
  const Team team{shape.team};
  const i64 line = team.number(blockIdx.x);
  const bool exists = line < shape.lines.count;
  const Offsets<3> origin = shape.lines.at(line);
  const Element* x = static_cast<const Element*>(op.x) + origin.of[Lines::kX];
  const i64 line_rank = i64(blockIdx.y) * team.size + team.rank();
  Partial partials[kPartials];
#pragma unroll
  for (Partial& partial : partials) partial = Partial::empty();

  wait_for_prior_kernels();
  if (exists) {
    i64 extent = shape.extent;
    int head = 0;
    Partial edge = Partial::empty();
    if (!ACROSS && AXES == 1 && VECTOR > 1 && shape.peels) {
      head = -reinterpret_cast<u64>(x) % sizeof(Whole) / sizeof(Element);
      extent = u64(shape.extent - head) / VECTOR;
      const i64 term = line_rank + (line_rank < head ? 0 : extent * VECTOR);
      if (term < shape.extent) edge = Partial::of(widen(x[term]), term);
    }
    gather(x + head, head, shape.within_vector.of[Lines::kNumber],
           Cursor(shape, extent, line_rank, i64(shape.pieces) * team.size), partials);
    if (!ACROSS) partials[0].merge(edge);
  }

#pragma unroll
  for (Partial& partial : partials) partial = team.merge<kReductionThreads>(partial);
  if (!exists || team.rank() != 0) return;
#pragma unroll
  for (int i = 0; i < kPartials; ++i) {
    if (shape.pieces == 1) {
      finish(op, shape, origin, i, partials[i], terms);
    } else {
      static_cast<Partial*>(op.table)[(line * kPartials + i) * shape.pieces + blockIdx.y] =
          partials[i];
    }
  }
}

extern "C" __global__ void __launch_bounds__(kPieceMergeThreads)
    reduce_pieces(const ReductionOperands op, const __grid_constant__ Lines shape, const i64 terms,
                  const PieceTable table) {
  wait_for_prior_kernels();
  merge_pieces(static_cast<const Partial*>(op.table), table, [&](i64 row, Partial total) {
    finish(op, shape, shape.lines.at(row / kPartials), row % kPartials, total, terms);
  });
}
