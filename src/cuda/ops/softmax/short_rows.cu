// Softmax over short rows that are not whole vectors. Macros: those of formula.cuh, ACCUMULATES,
// LANES (a team's size) and VALUES (the most members of a row that one thread takes).
//
// A block moves a tile of consecutive rows through shared memory in vectors, which ignore where
// rows end. In between, teams take single elements into registers, and put results in their place.
#include "cuda/device/launch_order.cuh"
#include "cuda/device/staging.cuh"
#include "cuda/device/team.cuh"
#include "cuda/ops/softmax/formula.cuh"
#include "cuda/ops/softmax/parameters.h"

using namespace glassdnn::cuda;
using namespace glassdnn::cuda::softmax;

constexpr int kVectorSize = 16 / sizeof(Element);
// The host rounds VALUES up by less than 8, so every thread has this many.
constexpr int kCertainValues = VALUES > 8 ? VALUES - 8 : 0;

// Calls move(to, from) for whole vectors, then for the elements that end the tensor.
template <class Move>
__device__ void move_tile(Element* to, const Element* from, int elements, Move move) {
  using Whole = StagedVector<Element, kVectorSize>;
  const int vectors = elements / kVectorSize;
#pragma unroll 4
  for (int vector = threadIdx.x; vector < vectors; vector += kShortRowThreads) {
    move(Whole::at(to, 0) + vector, Whole::at(from, 0) + vector);
  }
  const int rest = vectors * kVectorSize + threadIdx.x;
  if (rest < elements) move(to + rest, from + rest);
}

// `a` and `b` point to this thread's first member, and `left` elements of the row start there.
__device__ void normalize_row(Element* a, const Element* b, const Element* old, int left,
                              Real alpha, Real beta) {
  const Team team{{1, LANES}};
  const auto exists = [&](int i) { return i < kCertainValues || i * LANES < left; };
  Real as[VALUES], bs[VALUES];
  Tally tally;
#pragma unroll
  for (int i = 0; i < VALUES; ++i) {
    as[i] = exists(i) ? widen(a[i * LANES]) : absent_member();
    bs[i] = kBackward && exists(i) ? widen(b[i * LANES]) : 0;
    tally.see(as[i]);
  }
  // With the row's final maximum, the sum and the results can use the same exponentials.
  if (!kBackward) tally.largest = team.merge_in_warp(Maximum<Real>{tally.largest}).value;
#pragma unroll
  for (int i = 0; i < VALUES; ++i) tally.add(as[i], bs[i]);
  tally.sum = team.merge_in_warp(Sum<Real>{tally.sum}).value;
  if (kOmitsOne) tally.ones = team.merge_in_warp(Sum<Real>{tally.ones}).value;

  const Formula formula(tally.partial(), alpha);
#pragma unroll
  for (int i = 0; i < VALUES; ++i) {
    Real value = formula(as[i], bs[i]);
    if (ACCUMULATES && exists(i)) value += beta * widen(old[i * LANES]);
    const Element rounded = narrow<Element>(value);
    if (exists(i)) a[i * LANES] = rounded;
  }
}

extern "C" __global__ void __launch_bounds__(kShortRowThreads)
    softmax_short_rows(const SoftmaxOperands op, const ShortRows shape) {
  extern __shared__ uint4 shared[];
  Element* tile = reinterpret_cast<Element*>(shared);
  const int tile_elements = shape.tile_rows * shape.length;
  const i64 first_row = i64(blockIdx.x) * shape.tile_rows;
  const i64 origin = first_row * shape.length;
  const int rows = min(shape.rows - first_row, i64(shape.tile_rows));
  Element* result = static_cast<Element*>(op.result) + origin;

  wait_for_prior_kernels();
#pragma unroll
  for (int input = 0; input < kInputs; ++input) {
    move_tile(tile + input * tile_elements, static_cast<const Element*>(op.inputs[input]) + origin,
              rows * shape.length, [](auto* to, auto* from) { start_staging(to, from); });
  }
  finish_staging();
  __syncthreads();

  // Teams past the last row join the shuffles, on a part of the tile that is never stored.
  const int rank = threadIdx.x % LANES;
  for (int first = 0; first < rows; first += kShortRowThreads / LANES) {
    const int row = first + threadIdx.x / LANES;
    const int at = row * shape.length + rank;
    normalize_row(tile + at, tile + tile_elements + at, result + (row < rows ? at : rank),
                  shape.length - rank, op.blend.alpha, op.blend.beta);
  }
  __syncthreads();
  move_tile(result, tile, rows * shape.length, [](auto* to, auto* from) { *to = *from; });
}
