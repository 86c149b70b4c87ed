// Shared by host and device code.
#pragma once

#include "cuda/device/divisor.h"

namespace glassdnn::cuda::norm {

constexpr int kMostRowBlocks = 8;  // In a cluster.
constexpr int kGradientSumThreads = 512;
constexpr int kGradientSumColumns = 32;

// The threads that hold one row.
enum class RowScope : unsigned char { kWarp, kBlock, kCluster };

// Rows are numbered by two axes, called the sample and the row. Strides are in bytes.
struct RowTensor {
  void* data;
  unsigned long long sample_stride;
  unsigned row_stride;
  // Between a parameter's spans, or a gradient's columns.
  unsigned inner_stride;
};

struct RowNormParameters {
  RowTensor x, dy, result, scale, bias, mean, inverse_deviation;
  // The parameter gradients of each block or cluster, as [sample][part][gradient][column].
  float* partials;
  unsigned rows;         // Of one sample.
  Divisor parts;         // The blocks, or clusters, that share a sample's rows.
  Divisor team_threads;  // In one block.
  Divisor span_vectors;  // The neighbouring vectors that have the same scale and bias.
  int teams;             // In one block.
  int cluster_blocks;
  int vectors;       // In a row.
  int early_blocks;  // Those that may start while the kernel before is still running.
  float inverse_length;
  float epsilon;
  unsigned zero;  // Always 0, but opaque to the compiler: see keep_packed().
};

struct GradientSumParameters {
  const float* partials;
  RowTensor scale_gradient, bias_gradient;
  int parts;
  int length;
  Divisor column_blocks;
};

}  // namespace glassdnn::cuda::norm
