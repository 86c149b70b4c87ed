// Shared by host and device code.
#pragma once

#include "cuda/device/divisor.h"
#include "cuda/gemm/epilogue/epilogue_parameters.h"

namespace glassdnn::cuda::convolution {

// In the terms of window_axis.h: the source has channels, and the result has columns.
struct ThinParameters {
  static constexpr int kThreads = 128;

  void* source;
  const void* filter;
  int images;
  Divisor plane_vectors;
  long long image_stride, channel_stride, pixel_stride;  // The source's.
  long long filter_channel_stride, filter_column_stride;
  EpilogueParameters epilogue;
};

}  // namespace glassdnn::cuda::convolution
