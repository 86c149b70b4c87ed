#include "cuda/engines.h"

namespace glassdnn::cuda {

std::span<const Engine* const> Gpu::engines() const {
  // Within a family, the more specialized engine comes first.
  static const std::array kEngines{
      &few_channels_convolution(),
      &grouped_convolution(),
      &thin_convolution(),
      &halo_convolution(),
      &hopper_convolution(),
      &planar_convolution(),
      &mma_convolution(),
      &depthwise_convolution(),
      &packed_convolution(),
      &winograd_staged(),
      &winograd_convolution(),
      &general_convolution(),
      &channels_last_batch_norm(),
      &channels_first_batch_norm(),
      &general_batch_norm(),

      &general_activation(),
      &general_add(),
      &general_bias_gradient(),
      &general_arithmetic(),
      &general_reduction(),
      &transpose(),
      &general_transform(),
      &general_im2col(),
      &general_dropout(),
      &global_pooling(),
      &patch_pooling(),
      &general_pooling(),
      &dense_softmax(),
      &general_softmax(),
      &patch_lrn(),
      &general_lrn(),
      &general_lcn(),
      &general_grid(),
      &general_sampler(),
      &general_ctc(),

      &general_pointwise(),
      &row_norm(),
      &general_norm(),
      &hopper_matmul(),
      &packed_matmul(),
      &mma_matmul(),
      &general_matmul(),
      &decode_attention(),
      &hopper_attention(),
      &mma_attention(),
      &general_attention(),
      &persistent_rnn(),
      &stepwise_rnn(),
      &general_grouped_reduction(),
      &general_indexed_copy(),
      &general_resample(),
      &hopper_causal(),
      &toeplitz_causal(),
      &channels_first_causal(),
      &channels_last_causal(),
      &general_causal(),
  };
  return kEngines;
}

}  // namespace glassdnn::cuda
