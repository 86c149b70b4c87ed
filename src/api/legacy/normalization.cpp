// The cudnnNormalization calls: batch normalization under other names.

#include "api/legacy/batch_norm.h"

namespace glassdnn::api {
namespace {

cudnnBatchNormMode_t mode_of(cudnnNormMode_t mode, cudnnNormAlgo_t algo, int groups) {
  checked_enum("algo", algo, CUDNN_NORM_ALGO_PERSIST);
  GLASSDNN_REQUIRE(groups > 0, "groupCnt is {}, but must be positive", groups);
  if (groups != 1) fail(Status::kNotSupported, "groupCnt is {}, but only 1 is supported", groups);
  return checked_enum("mode", mode, CUDNN_NORM_PER_CHANNEL) == CUDNN_NORM_PER_CHANNEL
             ? CUDNN_BATCHNORM_SPATIAL
             : CUDNN_BATCHNORM_PER_ACTIVATION;
}

NormFusion fusion_of(cudnnNormOps_t operations, const cudnnActivationStruct* activation) {
  checked_enum("normOps", operations, CUDNN_NORM_OPS_NORM_ADD_ACTIVATION);
  return {static_cast<cudnnBatchNormOps_t>(operations), activation};
}

// The layout of the parameters, which the statistics must share.
const Layout* parameters_of(const Layout* scale_and_bias, const Layout* statistics) {
  const Tensor& first = tensor_of("normScaleBiasDesc", scale_and_bias);
  const Tensor& second = tensor_of("normMeanVarDesc", statistics);
  GLASSDNN_REQUIRE(first == second, "normScaleBiasDesc is {}, but normMeanVarDesc is {}",
                   to_string(first), to_string(second));
  return scale_and_bias;
}

}  // namespace

extern "C" {

cudnnStatus_t cudnnDeriveNormTensorDescriptor(cudnnTensorDescriptor_t derivedNormScaleBiasDesc,
                                              cudnnTensorDescriptor_t derivedNormMeanVarDesc,
                                              cudnnTensorDescriptor_t xDesc, cudnnNormMode_t mode,
                                              int groupCnt) {
  return guard(__func__, [&] {
    const Layout layout =
        parameter_layout(mode_of(mode, CUDNN_NORM_ALGO_STANDARD, groupCnt), xDesc);
    non_null("derivedNormScaleBiasDesc", derivedNormScaleBiasDesc);
    *derivedNormScaleBiasDesc = deref("derivedNormMeanVarDesc", derivedNormMeanVarDesc) = {layout};
  });
}

cudnnStatus_t cudnnGetNormalizationForwardTrainingWorkspaceSize(
    cudnnHandle_t handle, cudnnNormMode_t mode, cudnnNormOps_t normOps, cudnnNormAlgo_t algo,
    cudnnTensorDescriptor_t xDesc, cudnnTensorDescriptor_t zDesc, cudnnTensorDescriptor_t yDesc,
    cudnnTensorDescriptor_t normScaleBiasDesc, cudnnActivationDescriptor_t activationDesc,
    cudnnTensorDescriptor_t normMeanVarDesc, size_t* sizeInBytes, int groupCnt) {
  return guard(__func__, [&] {
    deref("sizeInBytes", sizeInBytes) = workspace_here_of(
        handle, forward_of(mode_of(mode, algo, groupCnt), fusion_of(normOps, activationDesc), xDesc,
                           zDesc, yDesc, parameters_of(normScaleBiasDesc, normMeanVarDesc)));
  });
}

cudnnStatus_t cudnnGetNormalizationBackwardWorkspaceSize(
    cudnnHandle_t handle, cudnnNormMode_t mode, cudnnNormOps_t normOps, cudnnNormAlgo_t algo,
    cudnnTensorDescriptor_t xDesc, cudnnTensorDescriptor_t yDesc, cudnnTensorDescriptor_t dyDesc,
    cudnnTensorDescriptor_t dzDesc, cudnnTensorDescriptor_t dxDesc,
    cudnnTensorDescriptor_t dNormScaleBiasDesc, cudnnActivationDescriptor_t activationDesc,
    cudnnTensorDescriptor_t normMeanVarDesc, size_t* sizeInBytes, int groupCnt) {
  return guard(__func__, [&] {
    deref("sizeInBytes", sizeInBytes) = backward_workspace_of(
        handle,
        backward_of(mode_of(mode, algo, groupCnt), fusion_of(normOps, activationDesc), xDesc, yDesc,
                    dyDesc, dzDesc, dxDesc, parameters_of(dNormScaleBiasDesc, normMeanVarDesc)));
  });
}

cudnnStatus_t cudnnGetNormalizationTrainingReserveSpaceSize(
    cudnnHandle_t handle, cudnnNormMode_t mode, cudnnNormOps_t normOps, cudnnNormAlgo_t algo,
    cudnnActivationDescriptor_t activationDesc, cudnnTensorDescriptor_t xDesc, size_t* sizeInBytes,
    int groupCnt) {
  return guard(__func__, [&] {
    non_null("handle", handle);
    batch_norm_of(mode_of(mode, algo, groupCnt), xDesc);
    fusion_of(normOps, activationDesc).has_relu();
    deref("sizeInBytes", sizeInBytes) = 0;
  });
}

cudnnStatus_t cudnnNormalizationForwardInference(
    cudnnHandle_t handle, cudnnNormMode_t mode, cudnnNormOps_t normOps, cudnnNormAlgo_t algo,
    const void* alpha, const void* beta, cudnnTensorDescriptor_t xDesc, const void* x,
    cudnnTensorDescriptor_t normScaleBiasDesc, const void* normScale, const void* normBias,
    cudnnTensorDescriptor_t normMeanVarDesc, const void* estimatedMean,
    const void* estimatedVariance, cudnnTensorDescriptor_t zDesc, const void* z,
    cudnnActivationDescriptor_t activationDesc, cudnnTensorDescriptor_t yDesc, void* y,
    double epsilon, int groupCnt) {
  return guard_call(__func__, handle, [&](Call& call) {
    BatchNorm problem =
        forward_of(mode_of(mode, algo, groupCnt), fusion_of(normOps, activationDesc), xDesc, zDesc,
                   yDesc, parameters_of(normScaleBiasDesc, normMeanVarDesc));
    if (problem.z.present()) call.bind(BatchNorm::kZ, "z", z, problem.z);
    bind_affine(call, problem, x, y, normScale, normBias);
    bind_estimates(call, problem, estimatedMean, estimatedVariance);
    set_epsilon(call, epsilon);
    call.blend(problem, alpha, beta);
    call.run(problem);
  });
}

cudnnStatus_t cudnnNormalizationForwardTraining(
    cudnnHandle_t handle, cudnnNormMode_t mode, cudnnNormOps_t normOps, cudnnNormAlgo_t algo,
    const void* alpha, const void* beta, cudnnTensorDescriptor_t xDesc, const void* xData,
    cudnnTensorDescriptor_t normScaleBiasDesc, const void* normScale, const void* normBias,
    double exponentialAverageFactor, cudnnTensorDescriptor_t normMeanVarDesc,
    void* resultRunningMean, void* resultRunningVariance, double epsilon, void* resultSaveMean,
    void* resultSaveInvVariance, cudnnActivationDescriptor_t activationDesc,
    cudnnTensorDescriptor_t zDesc, const void* zData, cudnnTensorDescriptor_t yDesc, void* yData,
    void* workspace, size_t workSpaceSizeInBytes, void* /*reserveSpace*/,
    size_t /*reserveSpaceSizeInBytes*/, int groupCnt) {
  return guard_call(__func__, handle, [&](Call& call) {
    BatchNorm problem =
        forward_of(mode_of(mode, algo, groupCnt), fusion_of(normOps, activationDesc), xDesc, zDesc,
                   yDesc, parameters_of(normScaleBiasDesc, normMeanVarDesc));
    if (problem.z.present()) call.bind(BatchNorm::kZ, "z", zData, problem.z);
    bind_affine(call, problem, xData, yData, normScale, normBias);
    bind_training_statistics(call, problem, exponentialAverageFactor, resultRunningMean,
                             resultRunningVariance, resultSaveMean, resultSaveInvVariance);
    set_epsilon(call, epsilon);
    call.blend(problem, alpha, beta);
    call.run(problem, workspace, workSpaceSizeInBytes);
  });
}

cudnnStatus_t cudnnNormalizationBackward(
    cudnnHandle_t handle, cudnnNormMode_t mode, cudnnNormOps_t normOps, cudnnNormAlgo_t algo,
    const void* alphaDataDiff, const void* betaDataDiff, const void* alphaParamDiff,
    const void* betaParamDiff, cudnnTensorDescriptor_t xDesc, const void* xData,
    cudnnTensorDescriptor_t yDesc, const void* yData, cudnnTensorDescriptor_t dyDesc,
    const void* dyData, cudnnTensorDescriptor_t dzDesc, void* dzData,
    cudnnTensorDescriptor_t dxDesc, void* dxData, cudnnTensorDescriptor_t dNormScaleBiasDesc,
    const void* normScaleData, const void* /*normBiasData*/, void* dNormScaleData,
    void* dNormBiasData, double epsilon, cudnnTensorDescriptor_t normMeanVarDesc,
    const void* savedMean, const void* savedInvVariance, cudnnActivationDescriptor_t activationDesc,
    void* workSpace, size_t workSpaceSizeInBytes, void* /*reserveSpace*/,
    size_t /*reserveSpaceSizeInBytes*/, int groupCnt) {
  return guard_call(__func__, handle, [&](Call& call) {
    BatchNorm problem =
        backward_of(mode_of(mode, algo, groupCnt), fusion_of(normOps, activationDesc), xDesc, yDesc,
                    dyDesc, dzDesc, dxDesc, parameters_of(dNormScaleBiasDesc, normMeanVarDesc));
    if (problem.relu) call.bind(BatchNorm::kY, "y", yData, problem.y);
    if (problem.dz.present()) call.bind(BatchNorm::kDz, "dz", dzData, problem.dz);
    bind_gradients(call, problem, xData, dyData, dxData, normScaleData, dNormScaleData,
                   dNormBiasData, savedMean, savedInvVariance);
    set_epsilon(call, epsilon);
    blend_gradients(call, problem, alphaDataDiff, betaDataDiff, alphaParamDiff, betaParamDiff);
    call.run(problem, workSpace, workSpaceSizeInBytes);
  });
}

}  // extern "C"
}  // namespace glassdnn::api
