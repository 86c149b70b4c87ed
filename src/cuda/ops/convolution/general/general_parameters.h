// Shared by host and device code. window_axis.h explains source, pixels and stride phases.
#pragma once

#include "cuda/gemm/epilogue/epilogue_parameters.h"
#include "cuda/ops/convolution/common/window_axis.h"

namespace glassdnn::cuda::convolution {

// In elements. Within a group, a "channel" is one of the source's and a "column" one of the
// pixels'. A tensor has stride 0 for an index that it lacks.
struct GeneralStrides {
  long long image;
  long long group;
  long long channel;
  long long column;
  long long axes[3];
};

struct GeneralParameters {
  const void* source;
  const void* pixels;
  const void* filter;
  void* partial_sums;

  WindowAxis axes[3];
  GeneralStrides source_strides, pixel_strides, filter_strides;
  // Those of a dense result, in the order of the epilogue's pixels and channels.
  GeneralStrides number_strides;
  int images;
  Divisor groups, channels, columns;

  // It may be more than a grid can hold, so each block takes every gridDim.x-th.
  long long blocks;
  // The filter gradient's: how much of K one split takes, and the elements between splits.
  long long split_length;
  long long split_stride;

  EpilogueParameters epilogue;
};

}  // namespace glassdnn::cuda::convolution
