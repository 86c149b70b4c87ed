// Softmax over rows or columns that teams hold in shared memory. Macros: those of formula.cuh,
// ACCUMULATES, VECTOR (elements per access) and COLUMNS.
//
// A thread stages its own vectors and sweeps over them alone, so only merges have barriers, and the
// result may replace an input.
#include "cuda/device/launch_order.cuh"
#include "cuda/device/staging.cuh"
#include "cuda/device/team.cuh"
#include "cuda/ops/softmax/formula.cuh"
#include "cuda/ops/softmax/parameters.h"

using namespace glassdnn::cuda;
using namespace glassdnn::cuda::softmax;

using Whole = StagedVector<Element, VECTOR>;
// A vector is members of one row, or one member of each of VECTOR columns.
constexpr int kPartials = COLUMNS ? VECTOR : 1;
constexpr bool kHasEdges = !COLUMNS && VECTOR > 1;

// A thread's part of a piece. Offsets are in elements.
struct Share {
  i64 first = 0, stride = 0;
  int vectors = 0;
  // The first piece's threads each take one element of a row's unaligned head and tail.
  i64 edge = -1;

  __device__ Share(const SoftmaxLines& shape, Team team, i64 line, int piece) {
    if (line >= shape.lines) return;
    i64 line_vectors = shape.length;
    if constexpr (COLUMNS) {
      const i64 outer = line * VECTOR / shape.inner;
      first = line * VECTOR + outer * (shape.length - 1) * shape.inner;
      stride = shape.inner;
    } else {
      const i64 start = line * shape.length;
      const int head = -start & (shape.alignment - 1);
      line_vectors = u64(shape.length - head) / VECTOR;
      first = start + head;
      stride = VECTOR;
      const i64 member = team.rank() + (team.rank() < head ? 0 : line_vectors * VECTOR);
      if (kHasEdges && piece == 0 && member < shape.length) edge = start + member;
    }
    const i64 skipped = i64(piece) * shape.piece_vectors;
    vectors = team.share_of(max(min(line_vectors - skipped, i64(shape.piece_vectors)), 0LL));
    first += (skipped + team.rank()) * stride;
    stride *= team.size;
  }
};

// A Share's inputs on the chip. Shared memory is [vector][input][thread].
class Held {
 public:
  __device__ Held(const SoftmaxOperands& op, const Share& share) : op_(op), share_(share) {
#pragma unroll 4
    for (int vector = 0; vector < share.vectors; ++vector) {
#pragma unroll
      for (int input = 0; input < kInputs; ++input) {
        start_staging(slot(vector, input), in(op.inputs[input], vector));
      }
    }
    if (kHasEdges && share.edge >= 0) {
      edge_a_ = widen(static_cast<const Element*>(op.inputs[0])[share.edge]);
      if (kBackward) edge_b_ = widen(static_cast<const Element*>(op.inputs[1])[share.edge]);
    }
    finish_staging();
  }

  // Calls visit(tally, a, b) for each member.
  template <class Visit>
  __device__ void sweep(Tally (&tallies)[kPartials], Visit visit) const {
#pragma unroll 2
    for (int vector = 0; vector < share_.vectors; ++vector) {
      const Whole a = *slot(vector, 0), b = *slot(vector, kInputs - 1);
#pragma unroll
      for (int i = 0; i < VECTOR; ++i) visit(tallies[i % kPartials], a[i], b[i]);
    }
    if (kHasEdges) visit(tallies[0], edge_a_, edge_b_);
  }

  __device__ void store(const Formula (&formulas)[kPartials]) const {
#pragma unroll 2
    for (int vector = 0; vector < share_.vectors; ++vector) {
      const Whole a = *slot(vector, 0), b = *slot(vector, kInputs - 1);
      Real values[VECTOR];
#pragma unroll
      for (int i = 0; i < VECTOR; ++i) values[i] = formulas[i % kPartials](a[i], b[i]);
      blend_into(in(op_.result, vector), values);
    }
    if (kHasEdges && share_.edge >= 0) {
      Real value[1] = {formulas[0](edge_a_, edge_b_)};
      blend_into(StagedVector<Element, 1>::at(op_.result, share_.edge), value);
    }
  }

 private:
  __device__ static Whole* slot(int vector, int input) {
    // Aligned to a cache line, so that no sector of global memory is copied in two halves.
    extern __shared__ __align__(128) uint4 shared[];
    return reinterpret_cast<Whole*>(shared) + threadIdx.x + (vector * kInputs + input) * blockDim.x;
  }
  __device__ Whole* in(const void* tensor, int vector) const {
    return Whole::at(tensor, share_.first + vector * share_.stride);
  }

  template <int kCount>
  __device__ void blend_into(StagedVector<Element, kCount>* result, Real (&values)[kCount]) const {
    if constexpr (ACCUMULATES) {
      const StagedVector<Element, kCount> old = *result;
#pragma unroll
      for (int i = 0; i < kCount; ++i) values[i] += Real(op_.blend.beta) * old[i];
    }
    *result = StagedVector<Element, kCount>::of(values);
  }

  const SoftmaxOperands op_;
  const Share share_;
  Real edge_a_ = absent_member(), edge_b_ = 0;
};

// `table` has a Partial for each piece of each row or column. In the stage kWhole, the blocks of a
// row of several pieces are a cluster, and there is no table.
extern "C" __global__ void __launch_bounds__(kMostSoftmaxThreads)
    softmax_held_lines(const SoftmaxOperands op, const SoftmaxLines shape, const SoftmaxStage stage,
                       Partial* table) {
  // The second pass goes in reverse, to start with the data that are still in L2.
  const u32 block = stage == SoftmaxStage::kFinish ? gridDim.x - 1 - blockIdx.x : blockIdx.x;
  const int piece = block % shape.pieces;
  const Team team{{COLUMNS ? shape.team.spacing : 1, shape.team.size}};
  const i64 line = team.number(block / shape.pieces);
  const Share share(shape, team, line, piece);
  const auto entries = [&](int i) { return table + (line * kPartials + i) * shape.pieces; };
#if __CUDA_ARCH__ >= 900 && !COLUMNS
  __shared__ ClusterExchange<Partial> exchange;
  const bool in_cluster = stage == SoftmaxStage::kWhole && shape.pieces > 1;
  if (in_cluster) exchange.open(shape.pieces);
#endif

  wait_for_prior_kernels();
  const Held held(op, share);
  Partial partials[kPartials];
  if (stage == SoftmaxStage::kFinish) {
    if (line >= shape.lines) return;
#pragma unroll
    for (int i = 0; i < kPartials; ++i) partials[i] = *entries(i);
  } else {
    Tally tallies[kPartials];
    if (!kBackward) held.sweep(tallies, [](Tally& tally, Real a, Real) { tally.see(a); });
    held.sweep(tallies, [](Tally& tally, Real a, Real b) { tally.add(a, b); });
#pragma unroll
    for (int i = 0; i < kPartials; ++i) {
      partials[i] = team.merge<kMostSoftmaxThreads>(tallies[i].partial());
    }
#if __CUDA_ARCH__ >= 900 && !COLUMNS
    if (in_cluster) partials[0] = exchange.merge(partials[0], piece, shape.pieces);
#endif
  }

  if (stage == SoftmaxStage::kMeasure) {
    if (line >= shape.lines || team.rank() != 0) return;
#pragma unroll
    for (int i = 0; i < kPartials; ++i) entries(i)[piece] = partials[i];
  } else {
    Formula formulas[kPartials];
#pragma unroll
    for (int i = 0; i < kPartials; ++i) formulas[i] = Formula(partials[i], op.blend.alpha);
    held.store(formulas);
  }
}

// Leaves each row's total in its first entry.
extern "C" __global__ void __launch_bounds__(kPieceMergeThreads)
    softmax_merge_pieces(Partial* entries, const PieceTable table) {
  wait_for_prior_kernels();
  merge_pieces(entries, table,
               [&](i64 row, Partial total) { entries[row * table.pieces] = total; });
}
