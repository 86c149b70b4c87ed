// A convolution's tensors as the grouped and depthwise kernels see them. Shared by host and device
// code.
#pragma once

namespace glassdnn::cuda::convolution {

// Any layout of images x channels x planes x rows x columns. Offsets within a plane fit an int.
struct Images {
  const void* data;
  long long image_stride, plane_stride;
  int channel_stride, row_stride, column_stride;
  int images, channels, planes, rows, columns;
};

// Strides that reach a weight from its group, its channels on the two sides and its tap. Those of
// the taps are negative in a true convolution, whose `data` is then the last tap.
struct FilterStrides {
  const void* data;
  int group_stride, target_stride, source_stride, plane_stride, row_stride, column_stride;
};

// Windows slide over the source, and tiles cover the target. The target is y, or dx for the data
// gradient. The filter gradient reads both.
struct ConvolutionOperands {
  Images source, target;
  FilterStrides filter;
  int pad_planes, pad_rows, pad_columns;
  bool flips;
};

}  // namespace glassdnn::cuda::convolution
