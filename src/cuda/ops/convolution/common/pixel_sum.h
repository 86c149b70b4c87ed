// Shared by host and device code.
#pragma once

namespace glassdnn::cuda::convolution {

// A filter gradient of stride 1, for kernels that recompute one of its elements from global memory.
// Axes are images, channels and three spatial ones.
struct PixelSum {
  const void *x, *dy;
  long long x_strides[5], dy_strides[5];
  int x_extents[5], dy_extents[5];
  int taps[3], pad[3], dilation[3];
  int group_filters, group_channels;
  bool flips;
};

// The result, for resum_filter.cu.
struct ResummedFilter {
  void* data;
  long long strides[5], elements;
  float alpha;
};
constexpr int kResumThreads = 256, kResumElements = 16;  // Of one block.

}  // namespace glassdnn::cuda::convolution
