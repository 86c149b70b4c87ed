#pragma once

#include "cuda/ops/attention/common/sample.cuh"

using Terms = glassdnn::cuda::attention::RowTerms<Real>;
using glassdnn::cuda::attention::BiasGradientShape;
using glassdnn::cuda::attention::padded_queries;

// The terms of one head.
__device__ inline const Terms* terms_of(const AttentionParameters& p, const Terms* all, int sample,
                                        int head) {
  return all + (i64(sample) * p.heads + head) * padded_queries(p.queries);
}

// Divides `number` in place, and returns the remainder.
__device__ inline int divmod(i64& number, int extent) {
  const int remainder = int(number % extent);
  number /= extent;
  return remainder;
}

// A place among the scores, in the units of a BiasGradientShape.
struct ScorePlace {
  int sample, head, row, column;
};

// Term `term` of the sum that gives piece `piece` of dbias. Each axis is either kept or summed, so
// one of its two coordinates is 0.
__device__ inline ScorePlace place_of(const BiasGradientShape& shape, i64 piece, i64 term) {
  const int column = divmod(piece, shape.columns) + divmod(term, shape.summed_columns);
  const int row = divmod(piece, shape.rows) + divmod(term, shape.summed_rows);
  const int head = divmod(piece, shape.heads) + divmod(term, shape.summed_heads);
  return {int(piece + term), head, row, column};
}

__device__ inline i64 term_count(const BiasGradientShape& shape) {
  return i64(shape.summed_samples) * shape.summed_heads * shape.summed_rows * shape.summed_columns;
}
