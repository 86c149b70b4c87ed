// The first argument of every attention kernel. problem/attention.h says what its parts mean.
#pragma once

#include "cuda/device/divisor.h"

namespace glassdnn::cuda::attention {

// One of int32 or int64, in device memory. `data` is null if there is none.
struct IndexArray {
  const void* data;
  bool is_wide;
};

// One int32 length for each sample, or if cumulative, batch + 1 offsets whose differences they are.
struct SampleLengths {
  const void* data;
  bool is_cumulative, is_wide;
};

// Strides are in elements, and 0 on axes of extent 1. `data` is null if the tensor is absent.
struct AttentionTensor {
  void* data;
  IndexArray offsets;  // Of a ragged tensor, in units of `sample_stride`.
  long long sample_stride, head_stride, row_stride, column_stride;
};

struct AttentionParameters {
  AttentionTensor q, k, v, o, stats, d_o, dq, dk, dv, max, sum, k_pages, v_pages;
  AttentionTensor bias, dbias, mask, block_mask;

  // Extents are below 2^30, so that the sum of two positions fits an int.
  int batch, heads, queries, keys, qk_size, v_size;
  Divisor k_group, v_group;  // Query heads per head of k, and of v.
  Divisor k_page, v_page;    // Keys per page.

  // Query i sees key j if lowest <= j - i - d <= highest. Both lie within +-2^31.
  long long lowest, highest;
  bool bottom_right;
  bool log2_stats;

  // Each of these may be null.
  SampleLengths query_lengths, key_lengths;
  const void* slopes;
  const void* sink;
  const void* device_scale;
  const void* device_dropout_scale;
  IndexArray device_seed, device_offset;

  double scale, dropout_scale;
  long long seed, offset;
  unsigned keep_threshold;
};

// Which axes dbias is summed over, and the extents that remain. Its rows and columns are counted in
// the tiles of the kernel that computes it.
struct BiasGradientShape {
  int samples, heads, rows, columns;
  int summed_samples, summed_heads, summed_rows, summed_columns;
};

// How the forward kernel on mma.sync divides its work. `pack` query heads that share k and v form a
// unit, whose rows are ordered by query and then by head. Each of `splits` blocks takes a share of
// a tile's keys. With more than one, they leave partial results for merge_splits.cu.
struct ForwardWork {
  Divisor row_tiles, units, splits, pack;
  float* partial_o;       // batch x heads x queries x splits x v_size, not normalized.
  float* partial_totals;  // batch x heads x queries x splits x {max, sum}.
};

// What the backward pass needs of each query, as row_terms.cu leaves it in the workspace:
// batch x heads x padded_queries(). The stats are from usable_stats().
template <class Real>
struct alignas(2 * sizeof(Real)) RowTerms {
  Real stats, delta;
};

// A team is the samples and heads that add to the same gradients. One block of coarse_rows.cu takes
// a whole team, so it needs no atomics.
struct CoarseTeams {
  Divisor samples, heads, per_sample;
  int per_block;
};
constexpr int kCoarseThreads = 512;

GLASSDNN_SHARED constexpr int padded_queries(int queries) { return (queries + 127) / 128 * 128; }

}  // namespace glassdnn::cuda::attention
