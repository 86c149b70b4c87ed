// Shared by host and device code.
#pragma once

#include "cuda/ops/rnn/sweep.h"

namespace glassdnn::cuda::rnn {

constexpr int kRowThreads = 256;

// Fills `columns` columns of every row of `to`. Strides are in elements.
struct RowCopy {
  void* to = nullptr;
  long long to_stride = 0;
  const void* from = nullptr;  // If null, only the padding is written.
  long long from_stride = 0;
  long long columns = 0;
  // A row comes from the step that is `lag` earlier. Where the sequence has no such step, it comes
  // from `first`, which is [batch][columns], or is zero if that is null.
  int lag = 0;
  const void* first = nullptr;
  // Sums this many neighbouring groups of columns, and if `adds` the old row too.
  int terms = 1;
  bool adds = false;
  Mask mask;
  double padding = 0;  // For rows past a sequence's end.
};

struct RowCopyParameters {
  static constexpr int kMostCopies = 4;

  RowCopy copies[kMostCopies];  // NOLINT(modernize-avoid-c-arrays)
  Sequences sequences;
};

// Sums the gates' gradients over the rows: first each share of the rows, then the shares.
struct BiasSumParameters {
  static constexpr int kRowLanes = 8;  // Of a block's threads, those that share a column.

  const void* gates;
  long long gate_stride, rows, rows_per_share;
  int columns, shares;
  void* partial_sums;  // [shares][columns], in the compute type.
  // Both have `units` elements, or are null. The last columns - units of the recurrent bias take
  // the last columns of all, as a GRU needs.
  void* input_bias;
  void* recurrent_bias;
  int units;
  bool accumulates;
};

}  // namespace glassdnn::cuda::rnn
