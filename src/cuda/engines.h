// Each engine is defined in the file of its name.
#pragma once

#include "cuda/gpu.h"

namespace glassdnn::cuda {

const Engine& few_channels_convolution();
const Engine& halo_convolution();
const Engine& grouped_convolution();
const Engine& hopper_convolution();
const Engine& planar_convolution();
const Engine& mma_convolution();
const Engine& packed_convolution();
const Engine& thin_convolution();
const Engine& winograd_staged();
const Engine& winograd_convolution();
const Engine& depthwise_convolution();
const Engine& general_convolution();
const Engine& channels_last_batch_norm();
const Engine& channels_first_batch_norm();
const Engine& general_batch_norm();
const Engine& general_activation();
const Engine& general_add();
const Engine& general_bias_gradient();
const Engine& general_arithmetic();
const Engine& general_reduction();
const Engine& transpose();
const Engine& general_transform();
const Engine& general_im2col();
const Engine& general_dropout();
const Engine& global_pooling();
const Engine& patch_pooling();
const Engine& general_pooling();
const Engine& dense_softmax();
const Engine& general_softmax();
const Engine& patch_lrn();
const Engine& general_lrn();
const Engine& general_lcn();
const Engine& general_grid();
const Engine& general_sampler();
const Engine& general_ctc();
const Engine& general_pointwise();
const Engine& row_norm();
const Engine& general_norm();
const Engine& hopper_matmul();
const Engine& packed_matmul();
const Engine& mma_matmul();
const Engine& general_matmul();
const Engine& decode_attention();
const Engine& hopper_attention();
const Engine& mma_attention();
const Engine& general_attention();
const Engine& persistent_rnn();
const Engine& stepwise_rnn();
const Engine& general_grouped_reduction();
const Engine& general_indexed_copy();
const Engine& general_resample();
const Engine& toeplitz_causal();
const Engine& hopper_causal();
const Engine& channels_first_causal();
const Engine& channels_last_causal();
const Engine& general_causal();

}  // namespace glassdnn::cuda
