// Computes a Chunk of o, dq, dk or dv in FMA arithmetic, and stops early once is_settled() holds.
#pragma once

#include "cuda/device/launch_order.cuh"
#include "cuda/ops/attention/common/general_rows.cuh"

constexpr int kThreads = 128;

// Calls body(item) for the warp's share of `count` items.
template <class Body>
__device__ void for_each_item(i64 count, Body body) {
  constexpr int kWarps = kThreads / kLanes;
  wait_for_prior_kernels();
  for (i64 item = i64(blockIdx.x) * kWarps + threadIdx.x / kLanes; item < count;
       item += i64(gridDim.x) * kWarps) {
    body(item);
  }
}

// Leaves o unnormalized, and returns its normalizer.
template <class Settled>
__device__ Normalizer sum_output(const AttentionParameters& p, Chunk& o, Settled is_settled) {
  const Head head(p, o.sample, o.head, nullptr);
  Real largest = minus_infinity();
  Real total = 0;
  for_each_piece(Band(p, o.sample).keys_of({o.row, o.row + 1}), [&](Span keys, int key) {
    if (is_settled()) return;
    const bool sees = key < keys.end && block_mask_allows(p, o.sample, o.head, o.row, key);
    const Real score = sees ? head.score(o.row, key) : minus_infinity();
    const Real top = max(largest, warp_max(score));
    const Real origin = top == minus_infinity() ? 0 : top;
    const Real shrink = exp(largest - origin);
    const Real weight = exp(score - origin);
    largest = top;
    total = total * shrink + weight;
    for (Real& sum : o.sums) sum *= shrink;
    o.add(keys, sees ? weight * head.kept(o.row, key) : 0, head.v, p.v.column_stride);
  });
  return {largest, warp_sum(total), sink_of(p, o.head)};
}

// dq without the scale.
template <class Settled>
__device__ void sum_query_gradient(const AttentionParameters& p, const Terms* terms, Chunk& dq,
                                   Settled is_settled) {
  const Head head(p, dq.sample, dq.head, terms);
  for_each_piece(Band(p, dq.sample).keys_of({dq.row, dq.row + 1}), [&](Span keys, int key) {
    if (is_settled()) return;
    dq.add(keys, key < keys.end ? head.score_gradient(dq.row, key) : 0, head.k, p.k.column_stride);
  });
}

// dk without the scale, or with `of_values` dv.
template <class Settled>
__device__ void sum_key_gradient(const AttentionParameters& p, const Terms* terms, Chunk& d,
                                 bool of_values, Settled is_settled) {
  const int group = of_values ? p.v_group.value : p.k_group.value;
  const AttentionTensor& weighted = of_values ? p.d_o : p.q;
  const Band band(p, d.sample);
  for (int member = 0; member < group; ++member) {
    const Head head(p, d.sample, d.head * group + member, terms);
    for_each_piece(band.queries_of({d.row, d.row + 1}), [&](Span queries, int query) {
      if (is_settled()) return;
      const Real weight = query >= queries.end ? 0
                          : of_values ? head.probability(query, d.row) * head.kept(query, d.row)
                                      : head.score_gradient(query, d.row);
      d.add(queries, weight, HeadRows(weighted, d.sample, d.head * group + member),
            weighted.column_stride);
    });
  }
}
