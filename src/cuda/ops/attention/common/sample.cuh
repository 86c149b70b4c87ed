// What every tier needs to know about one sample and head: where its rows lie, which keys its
// queries see, and what is done to its scores. attention_kernel() in common.h defines the macros.
#pragma once

#include "cuda/device/coarse_stats.h"
#include "cuda/device/quick_exp2.cuh"
#include "cuda/device/random.h"
#include "cuda/device/types.cuh"
#include "cuda/ops/attention/common/parameters.h"

using glassdnn::cuda::Divisor;
using glassdnn::cuda::RandomDraw;
using glassdnn::cuda::RandomPlane;
using glassdnn::cuda::attention::AttentionParameters;
using glassdnn::cuda::attention::AttentionTensor;
using glassdnn::cuda::attention::IndexArray;
using glassdnn::cuda::attention::SampleLengths;

using Element = ELEMENT;
using Real = Wide<Element>;

constexpr float kLog2E = 1.4426950408889634F;
constexpr float kLn2 = 0.6931471805599453F;
constexpr int kMaskBlock = 128;

__device__ inline float minus_infinity() { return __uint_as_float(0xFF800000); }

__device__ inline i64 index_at(const IndexArray& array, int index) {
  return array.is_wide ? static_cast<const i64*>(array.data)[index]
                       : static_cast<const int*>(array.data)[index];
}

__device__ inline bool is_ragged(const AttentionTensor& tensor) {
  return tensor.offsets.data != nullptr;
}

// Where a sample starts, in elements.
__device__ inline i64 sample_offset(const AttentionTensor& tensor, int sample) {
  return (is_ragged(tensor) ? index_at(tensor.offsets, sample) : sample) * tensor.sample_stride;
}

// The first element of a head.
template <class T>
__device__ T* head_of(const AttentionTensor& tensor, int sample, int head) {
  return static_cast<T*>(tensor.data) + sample_offset(tensor, sample) + head * tensor.head_stride;
}

// How many rows of a result are written: those past the length are filled, unless it is ragged.
__device__ inline int rows_to_write(const AttentionTensor& tensor, int length, int extent) {
  return is_ragged(tensor) ? length : extent;
}

// The rows of one head.
struct HeadRows {
  Element* first;
  i64 row_stride;

  __device__ HeadRows(const AttentionTensor& tensor, int sample, int head)
      : first(head_of<Element>(tensor, sample, head)), row_stride(tensor.row_stride) {}
  __device__ Element* operator()(int row) const { return first + row * row_stride; }
};

// The same for k or v, which may be paged.
template <bool kPaged>
struct KeyRows {
  const Element* first;
  i64 row_stride;
  const int* table;
  i64 table_stride, page_stride;
  Divisor page;

  __device__ KeyRows(const AttentionTensor& tensor, const AttentionTensor& pages, Divisor page,
                     int sample, int head)
      : first(kPaged ? static_cast<const Element*>(tensor.data) + head * tensor.head_stride
                     : head_of<const Element>(tensor, sample, head)),
        row_stride(tensor.row_stride),
        table(kPaged ? head_of<const int>(pages, sample, 0) : nullptr),
        table_stride(pages.row_stride),
        page_stride(tensor.sample_stride),
        page(page) {}

  // `key` is below the sample's length.
  __device__ const Element* operator()(int key) const {
    if constexpr (!kPaged) return first + key * row_stride;
    const int within = page.divmod(key);
    return first + table[key * table_stride] * page_stride + within * row_stride;
  }
};

// The rows of k, and of v, that a query head uses.
__device__ inline KeyRows<PAGED_K> k_rows(const AttentionParameters& p, int sample, int head) {
  return {p.k, p.k_pages, p.k_page, sample, p.k_group.quotient(head)};
}
__device__ inline KeyRows<PAGED_V> v_rows(const AttentionParameters& p, int sample, int head) {
  return {p.v, p.v_pages, p.v_page, sample, p.v_group.quotient(head)};
}

// Positions from `begin` up to `end`. It is empty if end <= begin.
struct Span {
  int begin, end;

  __device__ bool is_empty() const { return end <= begin; }
  // The indices of the tiles that it overlaps. An empty span gives {0, 0}.
  __device__ Span tiles(int size) const {
    return is_empty() ? Span{0, 0} : Span{begin / size, (end + size - 1) / size};
  }
};

// A sample's lengths, and the diagonal band of visible pairs that its causal or window mask leaves.
struct Band {
  int queries, keys;
  int lowest, highest;  // Of key - query.

  __device__ Band(const AttentionParameters& p, int sample)
      : queries(length(p.query_lengths, sample, p.queries)),
        keys(length(p.key_lengths, sample, p.keys)) {
    const int shift = p.bottom_right ? keys - queries : 0;
    lowest = int(min(max(p.lowest + shift, i64(-queries)), i64(keys)));
    highest = int(min(max(p.highest + shift, i64(-queries)), i64(keys)));
  }

  // The keys that any of these queries sees, and the queries that see any of these keys.
  __device__ Span keys_of(Span rows) const {
    const int end = min(rows.end, queries);
    if (end <= rows.begin) return {0, 0};
    return {max(rows.begin + lowest, 0), min(end + highest, keys)};
  }
  __device__ Span queries_of(Span columns) const {
    const int end = min(columns.end, keys);
    if (end <= columns.begin) return {0, 0};
    return {max(columns.begin - highest, 0), min(end - lowest, queries)};
  }

  __device__ bool sees(int query, int key) const {
    return query < queries && key < keys && key - query >= lowest && key - query <= highest;
  }
  // Whether a tile needs no mask.
  __device__ bool sees_all(Span rows, Span columns) const {
    return rows.end <= queries && columns.end <= keys && columns.begin - (rows.end - 1) >= lowest &&
           columns.end - 1 - rows.begin <= highest;
  }

 private:
  __device__ static int length(const SampleLengths& lengths, int sample, int extent) {
    if (lengths.data == nullptr) return extent;
    // No length passes 2^30, so the low words of 64-bit entries give the difference.
    const int step = lengths.is_wide ? 2 : 1;
    const u32* entry = static_cast<const u32*>(lengths.data) + sample * step;
    return min(max(int(lengths.is_cumulative ? entry[step] - entry[0] : entry[0]), 0), extent);
  }
};

// Both positions are within the extents.
__device__ inline bool block_mask_allows(const AttentionParameters& p, int sample, int head,
                                         int query, int key) {
  if constexpr (!BLOCK_MASK) return true;
  const int block = key / kMaskBlock;
  const u8 bits = head_of<const u8>(
      p.block_mask, sample,
      head)[query / kMaskBlock * p.block_mask.row_stride + block / 8 * p.block_mask.column_stride];
  return (bits >> block % 8 & 1) != 0;
}

__device__ inline Real scalar_of(const void* on_device, double by_value) {
  return on_device == nullptr ? Real(by_value) : *static_cast<const Real*>(on_device);
}

__device__ inline Real scale_of(const AttentionParameters& p) {
  return scalar_of(p.device_scale, p.scale);
}

// 1 without dropout.
__device__ inline Real dropout_scale_of(const AttentionParameters& p) {
  return DRAWS_MASK || READS_MASK ? scalar_of(p.device_dropout_scale, p.dropout_scale) : 1;
}

__device__ inline Real sink_of(const AttentionParameters& p, int head) {
  return p.sink == nullptr ? minus_infinity() : static_cast<const Real*>(p.sink)[head];
}

// Turns the dot products q . k of one head into scores.
//
// Clients mask with biases as low as the type goes. Such a score must not be multiplied by log2(e)
// before the row's maximum, or its stats, has been subtracted.
struct Scores {
  static constexpr bool kOnlyScales = !HAS_BIAS && !ALIBI;

  Real scale, slope;
  const BIAS* bias;
  i64 row_stride, column_stride;

  Scores() = default;
  __device__ Scores(const AttentionParameters& p, int sample, int head)
      : scale(scale_of(p)),
        slope(ALIBI ? static_cast<const Real*>(p.slopes)[head] : 0),
        bias(static_cast<const BIAS*>(p.bias.data) + sample * p.bias.sample_stride +
             head * p.bias.head_stride),
        row_stride(p.bias.row_stride),
        column_stride(BIAS_ROWS_ARE_DENSE ? 1 : p.bias.column_stride) {}

  // Both positions are within the extents.
  __device__ Real bias_at(int query, int key) const {
    return HAS_BIAS ? Real(widen(bias[query * row_stride + key * column_stride])) : 0;
  }
  // Explicit FMAs, so that both passes round alike and get the same bits.
  __device__ Real score(Real product, Real bias_value, int query, int key) const {
    const Real biased = fma(product, scale, bias_value);
    return ALIBI ? fma(slope, Real(key - query), biased) : biased;
  }
};

// The dropout mask of one head.
struct DropoutMask {
  static constexpr bool kPresent = DRAWS_MASK || READS_MASK;

  Real scale;
  RandomPlane plane;
  unsigned threshold;
  const MASK* mask;
  i64 row_stride, column_stride;

  __device__ DropoutMask(const AttentionParameters& p, int sample, int head)
      : scale(dropout_scale_of(p)),
        plane(DRAWS_MASK ? RandomPlane::of(integer(p.device_seed, p.seed),
                                           integer(p.device_offset, p.offset),
                                           i64(sample) * p.heads + head)
                         : RandomPlane{}),
        threshold(p.keep_threshold),
        mask(static_cast<const MASK*>(p.mask.data) + sample * p.mask.sample_stride +
             head * p.mask.head_stride),
        row_stride(p.mask.row_stride),
        column_stride(p.mask.column_stride) {}

  // Without the scale. Both positions are within the extents.
  __device__ Real at(int query, int key) const {
    if constexpr (DRAWS_MASK) return plane.keeps(query, key, threshold) ? 1 : 0;
    return READS_MASK ? Real(widen(mask[query * row_stride + key * column_stride])) : 1;
  }

 private:
  __device__ static i64 integer(const IndexArray& on_device, i64 by_value) {
    return on_device.data == nullptr ? by_value : index_at(on_device, 0);
  }
};

// A row's maximum and sum of exponentials, including the sink.
struct Normalizer {
  Real largest, total;
  Real factor;  // Turns the keys' exp(score - keys_largest) into probabilities.

  __device__ Normalizer(Real keys_largest, Real keys_total, Real sink)
      : largest(max(keys_largest, sink)) {
    const Real origin = largest == minus_infinity() ? 0 : largest;
    const Real shrink = exp(keys_largest - origin);
    total = keys_total * shrink + exp(sink - origin);
    factor = total == 0 ? 0 : shrink / total;
  }
};

__device__ constexpr auto stats_precision() {
  return glassdnn::cuda::StatsPrecision<Real>(sizeof(Element));
}
__device__ inline bool is_coarse(Real stats) { return stats_precision().is_coarse(stats); }

// For the backward kernels. +inf makes every probability 0: in a row that sees nothing, and in one
// that is left to coarse_rows.cu.
__device__ inline Real usable_stats(Real stats) {
  return is_coarse(stats) ? -minus_infinity() : stats;
}

__device__ inline Real in_stats_base(const AttentionParameters& p, Real natural) {
  return p.log2_stats ? natural * Real(1.4426950408889634) : natural;
}

// Writes those of stats, max and sum that the problem has. `query` is below the extent, and the
// sink is already counted in `largest` and `total`.
__device__ inline void store_statistics(const AttentionParameters& p, const Band& band, int sample,
                                        int head, int query, Real largest, Real total) {
  const bool is_padding = query >= band.queries;
  const auto store = [&](const AttentionTensor& tensor, Real value, Real padding) {
    if (tensor.data == nullptr || (is_padding && is_ragged(tensor))) return;
    head_of<Real>(tensor, sample, head)[query * tensor.row_stride] = is_padding ? padding : value;
  };
  store(p.stats, in_stats_base(p, largest + log(total)), minus_infinity());
  store(p.max, largest, minus_infinity());
  store(p.sum, total, 0);
}
