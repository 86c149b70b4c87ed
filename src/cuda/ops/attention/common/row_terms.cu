// The first step of the backward pass: gathers each query's stats, and computes its delta.
#include "cuda/device/launch_order.cuh"
#include "cuda/ops/attention/common/row_terms.cuh"

constexpr int kThreads = 256;
constexpr int kLanesPerRow = 8;
constexpr int kRows = kThreads / kLanesPerRow;
// Elements per load: 8 where rows are dense and aligned, and otherwise 1.
using Piece = Vector<Element, PIECE>;

extern "C" __global__ void __launch_bounds__(kThreads)
    row_terms(const __grid_constant__ AttentionParameters p, Terms* terms) {
  const u32 tiles = padded_queries(p.queries) / kRows;
  const int query = blockIdx.x % tiles * kRows + threadIdx.x / kLanesPerRow;
  const int head = blockIdx.x / tiles % p.heads;
  const int sample = blockIdx.x / tiles / p.heads;
  const int lane = threadIdx.x % kLanesPerRow;
  wait_for_prior_kernels();

  Real stats = minus_infinity();
  Real delta = 0;
  if (query < Band(p, sample).queries) {
    stats = head_of<const Real>(p.stats, sample, head)[query * p.stats.row_stride];
    const Element* o = HeadRows(p.o, sample, head)(query);
    const Element* d_o = HeadRows(p.d_o, sample, head)(query);
    for (int column = lane * PIECE; column < p.v_size; column += kLanesPerRow * PIECE) {
      const Piece a = *reinterpret_cast<const Piece*>(o + column * p.o.column_stride);
      const Piece b = *reinterpret_cast<const Piece*>(d_o + column * p.d_o.column_stride);
#pragma unroll
      for (int i = 0; i < PIECE; ++i) delta += widen(a.at[i]) * widen(b.at[i]);
    }
  }
#pragma unroll
  for (int distance = 1; distance < kLanesPerRow; distance *= 2) {
    delta += __shfl_xor_sync(~0U, delta, distance);
  }
  if (lane == 0) {
    terms[i64(blockIdx.x) * kRows + threadIdx.x / kLanesPerRow] = {usable_stats(stats), delta};
  }
}
