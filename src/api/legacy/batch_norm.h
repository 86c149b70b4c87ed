// What the batch-normalization calls share with the cudnnNormalization ones.
#pragma once

#include "api/legacy/activation.h"
#include "api/legacy/call.h"

namespace glassdnn::api {

// What the Ex calls add to the plain ones.
struct NormFusion {
  cudnnBatchNormOps_t operations = CUDNN_BATCHNORM_OPS_BN;
  const cudnnActivationStruct* activation = nullptr;

  bool adds() const { return operations == CUDNN_BATCHNORM_OPS_BN_ADD_ACTIVATION; }
  bool has_relu() const;
};

// With x and the mode alone.
BatchNorm batch_norm_of(cudnnBatchNormMode_t mode, const Layout* x);
Layout parameter_layout(cudnnBatchNormMode_t mode, const Layout* x);
BatchNorm forward_of(cudnnBatchNormMode_t mode, NormFusion fusion, const Layout* x, const Layout* z,
                     const Layout* y, const Layout* parameters);
BatchNorm backward_of(cudnnBatchNormMode_t mode, NormFusion fusion, const Layout* x,
                      const Layout* y, const Layout* dy, const Layout* dz, const Layout* dx,
                      const Layout* parameters);

// A query cannot know whether the statistics will have been saved.
size_t backward_workspace_of(cudnnHandle_t handle, BatchNorm problem);

void set_epsilon(Call& call, double epsilon);
void bind_affine(Call& call, BatchNorm& problem, const void* x, void* y, const void* scale,
                 const void* bias);
void bind_estimates(Call& call, BatchNorm& problem, const void* mean, const void* variance);
void bind_training_statistics(Call& call, const BatchNorm& problem, double momentum,
                              void* running_mean, void* running_variance, void* saved_mean,
                              void* saved_inverse_deviation);
void bind_gradients(Call& call, BatchNorm& problem, const void* x, const void* dy, void* dx,
                    const void* scale, void* scale_gradient, void* bias_gradient,
                    const void* saved_mean, const void* saved_inverse_deviation);
void blend_gradients(Call& call, BatchNorm& problem, const void* alpha, const void* beta,
                     const void* parameter_alpha, const void* parameter_beta);

}  // namespace glassdnn::api
