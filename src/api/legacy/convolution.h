#pragma once

#include "api/legacy/call.h"

struct cudnnConvolutionStruct {
  glassdnn::Dims pad, stride, dilation;  // Empty until set.
  cudnnConvolutionMode_t mode = CUDNN_CONVOLUTION;
  cudnnDataType_t compute_type = CUDNN_DATA_FLOAT;
  cudnnMathType_t math_type = CUDNN_DEFAULT_MATH;
  cudnnReorderType_t reorder_type = CUDNN_DEFAULT_REORDER;
  int groups = 1;
  bool predates_tf32 = false;
};

namespace glassdnn::api {

// Everything but y.
Convolution window_over(const cudnnConvolutionStruct* descriptor, const Tensor& x, const Tensor& w);

// The descriptors of one pass. x, w and y also stand for their gradients.
struct ConvolutionDescriptors {
  Convolution::Pass pass;
  const cudnnConvolutionStruct* convolution;
  const Layout *x, *w, *y;

  // A forward pass on 8-bit integers.
  bool is_quantized() const;
  // For aligned pointers, and with no epilogue.
  Convolution problem() const;
  // What comes before the engine's part of the workspace: room for copies of quantized tensors.
  size_t copy_bytes() const;
};

// The layout of a vectorized tensor's channels-last copy. Any other stays as it is.
Layout devectorized(std::string_view name, const Layout* descriptor);

struct ConvolutionData {
  const void *x, *w, *y;
};

void bind_convolution(Call& call, Convolution& problem, const ConvolutionData& data);

// Throws unless `algorithm` is one of the pass's. All of them run the best candidate that fits.
void check_algorithm(Convolution::Pass pass, int algorithm);
int algorithm_count(Convolution::Pass pass);
// The best algorithm if its workspace is within `limit`, or else the one that needs least.
int algorithm_within(cudnnHandle_t handle, const ConvolutionDescriptors& descriptors, size_t limit);

}  // namespace glassdnn::api
