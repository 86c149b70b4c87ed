#pragma once

#include "cuda/gpu.h"

// X(family, engine). Each is defined in its family's folder and namespace. Engines for one kind of
// problem are ranked in this order, so the more specialized come first.
// clang-format off
#define GLASSDNN_CUDA_ENGINES(X) \
  X(convolution, few_channels_convolution) \
  X(convolution, grouped_convolution) \
  X(convolution, thin_convolution) \
  X(convolution, halo_convolution) \
  X(convolution, hopper_convolution) \
  X(convolution, planar_convolution) \
  X(convolution, mma_convolution) \
  X(convolution, depthwise_convolution) \
  X(convolution, packed_convolution) \
  X(convolution, winograd_staged) \
  X(convolution, winograd_convolution) \
  X(convolution, general_convolution) \
  X(batch_norm, channels_last_batch_norm) \
  X(batch_norm, channels_first_batch_norm) \
  X(batch_norm, general_batch_norm) \
  X(pointwise, general_activation) \
  X(pointwise, general_add) \
  X(pointwise, general_bias_gradient) \
  X(pointwise, general_arithmetic) \
  X(reduction, general_reduction) \
  X(transform, transpose) \
  X(transform, general_transform) \
  X(transform, general_im2col) \
  X(dropout, general_dropout) \
  X(pooling, global_pooling) \
  X(pooling, patch_pooling) \
  X(pooling, general_pooling) \
  X(softmax, dense_softmax) \
  X(softmax, general_softmax) \
  X(lrn, patch_lrn) \
  X(lrn, general_lrn) \
  X(lrn, general_lcn) \
  X(sampler, general_grid) \
  X(sampler, general_sampler) \
  X(ctc, general_ctc) \
  X(pointwise, general_pointwise) \
  X(norm, row_norm) \
  X(norm, general_norm) \
  X(matmul, hopper_matmul) \
  X(matmul, packed_matmul) \
  X(matmul, mma_matmul) \
  X(matmul, general_matmul) \
  X(attention, decode_attention) \
  X(attention, hopper_attention) \
  X(attention, mma_attention) \
  X(attention, staged_attention) \
  X(attention, general_attention) \
  X(rnn, persistent_rnn) \
  X(rnn, stepwise_rnn) \
  X(reduction, general_grouped_reduction) \
  X(gathering, general_indexed_copy) \
  X(gathering, interpolation) \
  X(gathering, general_resample) \
  X(causal, hopper_causal) \
  X(causal, toeplitz_causal) \
  X(causal, channels_first_causal) \
  X(causal, channels_last_causal) \
  X(causal, general_causal)
// clang-format on

#define GLASSDNN_DECLARE(family, engine) \
  namespace glassdnn::cuda::family {     \
  const Engine& engine();                \
  }
GLASSDNN_CUDA_ENGINES(GLASSDNN_DECLARE)
#undef GLASSDNN_DECLARE
