// Shared by host and device code.
#pragma once

#include "cuda/device/strided_index.h"
#include "cuda/device/team_shape.h"

namespace glassdnn::cuda::reduction {

constexpr int kReductionThreads = 256;

struct ReductionOperands {
  const void* x;
  void* y;
  unsigned* indices;
  void* table;  // A Partial for each piece of each result, if there are several pieces.
  Blend blend;
};

// A line is the terms of one result or, where vectors lie across results, of a vector of results.
// A term's number is its index, and a result's number is its place among the indices.
struct ReductionLines {
  enum { kX, kNumber, kY };

  StridedIndex<3> lines;
  // A line's vectors: `extent` along its fastest axis, for each point of `outer`.
  long long extent;
  Offsets<2> strides;
  StridedIndex<2> outer;
  Offsets<3> within_vector;  // From one element of a vector to the next.
  TeamShape team;
  int pieces;  // Teams in different blocks that interleave along a line.
  // Lines are unaligned rows of `extent` elements. The kernel peels their ends, and
  // vectorizes the rest.
  bool peels;
};

constexpr int kGroupThreads = 512;

// A block takes one group, and `lanes` adjacent vectors of its columns. Strides are in elements.
struct GroupedRows {
  int rows, vectors, offsets;
  int lanes;  // A power of two, up to a warp.
  int tiles;  // Blocks to a group.
  long long x_row_stride, x_column_stride, y_row_stride, y_column_stride, offset_stride;
  double of_nothing;
};

}  // namespace glassdnn::cuda::reduction
