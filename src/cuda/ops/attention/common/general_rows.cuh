// Attention in FMA arithmetic. A warp computes kChunk columns of one row of a result. Each lane
// finds the weight of one of 32 keys (or queries), and then the warp sums those weighted rows.
#pragma once

#include "cuda/ops/attention/common/row_terms.cuh"

constexpr int kLanes = 32;
constexpr int kColumnsPerLane = 4;
constexpr int kChunk = kLanes * kColumnsPerLane;

__device__ inline int lane() { return threadIdx.x % kLanes; }

template <class Merge>
__device__ Real across_warp(Real value, Merge merge) {
  for (int distance = 1; distance < kLanes; distance *= 2) {
    value = merge(value, __shfl_xor_sync(~0U, value, distance));
  }
  return value;
}

__device__ inline Real warp_sum(Real value) {
  return across_warp(value, [](Real a, Real b) { return a + b; });
}

__device__ inline Real warp_max(Real value) {
  return across_warp(value, [](Real a, Real b) { return max(a, b); });
}

// A warp's piece of a result.
struct Chunk {
  int first, row, head, sample;
  int size;
  Real sums[kColumnsPerLane] = {};

  // Adds weight * row_at(position) for the positions of a span of at most 32, each with the weight
  // of its lane.
  template <class Rows>
  __device__ void add(Span positions, Real weight, const Rows& row_at, i64 column_stride) {
#pragma unroll 4
    for (int position = positions.begin; position < positions.end; ++position) {
      const Real factor = __shfl_sync(~0U, weight, position - positions.begin);
      const Element* source = row_at(position);
#pragma unroll
      for (int i = 0; i < kColumnsPerLane; ++i) {
        if (column(i) < size) sums[i] += factor * widen(source[column(i) * column_stride]);
      }
    }
  }

  __device__ void store(const AttentionTensor& tensor, int length, Real factor) const {
    if (row >= length && is_ragged(tensor)) return;
    Element* target = HeadRows(tensor, sample, head)(row);
#pragma unroll
    for (int i = 0; i < kColumnsPerLane; ++i) {
      if (column(i) >= size) break;
      target[column(i) * tensor.column_stride] = narrow<Element>(sums[i] * factor);
    }
  }

  __device__ void add_to(const AttentionTensor& tensor, Real factor) const {
    Element* target = HeadRows(tensor, sample, head)(row);
#pragma unroll
    for (int i = 0; i < kColumnsPerLane; ++i) {
      if (column(i) >= size) break;
      Element& element = target[column(i) * tensor.column_stride];
      element = narrow<Element>(widen(element) + sums[i] * factor);
    }
  }

  __device__ int column(int i) const { return first + i * kLanes + lane(); }
};

// Calls body(piece, position) for each piece of 32 positions. `position` is the lane's own, and may
// lie past the piece's end.
template <class Body>
__device__ void for_each_piece(Span span, Body body) {
  for (int begin = span.begin; begin < span.end; begin += kLanes) {
    body(Span{begin, min(begin + kLanes, span.end)}, begin + lane());
  }
}

// The formulas for one pair of query and key inside the band.
struct Head {
  const AttentionParameters& p;
  HeadRows q, d_o, o;
  KeyRows<PAGED_K> k;
  KeyRows<PAGED_V> v;
  Scores scores;
  DropoutMask mask;
  const Real* stats;
  const Terms* terms;  // If null, they are recomputed for each pair.

  __device__ Head(const AttentionParameters& p, int sample, int head, const Terms* all_terms)
      : p(p),
        q(p.q, sample, head),
        d_o(p.d_o, sample, head),
        o(p.o, sample, head),
        k(k_rows(p, sample, head)),
        v(v_rows(p, sample, head)),
        scores(p, sample, head),
        mask(p, sample, head),
        stats(head_of<const Real>(p.stats, sample, head)),
        terms(all_terms == nullptr ? nullptr : terms_of(p, all_terms, sample, head)) {}

  __device__ Real stats_of(int query) const {
    return terms != nullptr ? terms[query].stats : usable_stats(stats[query * p.stats.row_stride]);
  }
  __device__ Real delta_of(int query) const {
    return terms != nullptr ? terms[query].delta : found_delta(query);
  }
  __device__ Real found_delta(int query) const {
    return dot(d_o(query), p.d_o.column_stride, o(query), p.o.column_stride, p.v_size);
  }

  __device__ Real score(int query, int key) const {
    const Real product = dot(q(query), p.q.column_stride, k(key), p.k.column_stride, p.qk_size);
    return scores.score(product, scores.bias_at(query, key), query, key);
  }
  __device__ Real probability(int query, int key) const {
    return exp(score(query, key) - stats_of(query));
  }
  __device__ Real kept(int query, int key) const { return mask.scale * mask.at(query, key); }
  __device__ Real weight_gradient(int query, int key) const {
    return kept(query, key) *
           dot(d_o(query), p.d_o.column_stride, v(key), p.v.column_stride, p.v_size);
  }
  __device__ Real score_gradient(int query, int key) const {
    return probability(query, key) * (weight_gradient(query, key) - delta_of(query));
  }

  __device__ static Real dot(const Element* a, i64 a_stride, const Element* b, i64 b_stride,
                             int size) {
    constexpr int kPiece = 16 / sizeof(Element);
    using Piece = Vector<Element, kPiece>;
    Real sum = 0;
    int i = 0;
    // Each lane reads a different row, so nothing coalesces and the number of loads sets the cost.
    if (a_stride == 1 && b_stride == 1 && (u64(a) | u64(b)) % sizeof(Piece) == 0) {
#pragma unroll 2
      for (; i + kPiece <= size; i += kPiece) {
        const Piece left = *reinterpret_cast<const Piece*>(a + i);
        const Piece right = *reinterpret_cast<const Piece*>(b + i);
#pragma unroll
        for (int j = 0; j < kPiece; ++j) sum += widen(left.at[j]) * widen(right.at[j]);
      }
    }
#pragma unroll 2
    for (; i < size; ++i) sum += widen(a[i * a_stride]) * widen(b[i * b_stride]);
    return sum;
  }
};
