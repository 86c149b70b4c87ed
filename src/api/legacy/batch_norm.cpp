#include "api/legacy/batch_norm.h"

namespace glassdnn::api {
namespace {

using Pass = BatchNorm::Pass;

void adopt_parameters(BatchNorm& problem, std::string_view name, const Layout* descriptor) {
  const Tensor& given = tensor_of(name, descriptor);
  Dims dims = problem.per_activation ? problem.x.dims() : per_channel_dims(problem.x);
  dims[0] = 1;
  GLASSDNN_REQUIRE(given.type() == problem.parameter_type() && given.dims() == dims,
                   "{} is {}:{}, but x ({}) in this mode needs {}:{}", name, name_of(given.type()),
                   to_string(given.dims()), to_string(problem.x), name_of(problem.parameter_type()),
                   to_string(dims));
  if (given.is_channels_first()) return;
  if (!given.is_channels_last()) {
    fail(Status::kUnsupportedLayout, "{} ({}) is not dense", name, to_string(given));
  }
  problem.channels_last_parameters = true;
}

struct Statistic {
  BatchNorm::Operand operand;
  std::string_view name;
  const void* data;
};

// Statistics come in pairs that are both given or both null. Returns whether they are given.
bool bind_pair(Call& call, const BatchNorm& problem, const Statistic& mean,
               const Statistic& spread) {
  if (mean.data == nullptr && spread.data == nullptr) return false;
  GLASSDNN_REQUIRE(mean.data != nullptr && spread.data != nullptr, "only one of {} and {} is null",
                   mean.name, spread.name);
  call.bind(mean.operand, mean.name, mean.data, problem.parameter_type());
  call.bind(spread.operand, spread.name, spread.data, problem.parameter_type());
  return true;
}

}  // namespace

bool NormFusion::has_relu() const {
  checked_enum("bnOps", operations, CUDNN_BATCHNORM_OPS_BN_ADD_ACTIVATION);
  if (operations == CUDNN_BATCHNORM_OPS_BN) return false;
  const cudnnActivationMode_t mode = deref("activationDesc", activation).mode;
  if (mode != CUDNN_ACTIVATION_RELU && mode != CUDNN_ACTIVATION_IDENTITY) {
    fail(Status::kNotSupported, "activation mode {} cannot be fused; only ReLU and identity can",
         static_cast<int>(mode));
  }
  return mode == CUDNN_ACTIVATION_RELU;
}

BatchNorm batch_norm_of(cudnnBatchNormMode_t mode, const Layout* x) {
  checked_enum("mode", mode, CUDNN_BATCHNORM_SPATIAL_PERSISTENT);
  BatchNorm problem;
  problem.x = tensor_of("xDesc", x);
  GLASSDNN_REQUIRE(problem.x.rank() >= 2, "x ({}) has no channel axis", to_string(problem.x));
  // Without spatial extent the modes agree, and the per-channel engines are the tuned ones.
  problem.per_activation =
      mode == CUDNN_BATCHNORM_PER_ACTIVATION && !problem.x.spatial_dims().all_equal(1);
  return problem;
}

Layout parameter_layout(cudnnBatchNormMode_t mode, const Layout* x) {
  const Tensor parameters = batch_norm_of(mode, x).parameters();
  const auto type = parameters.type() == DataType::kFloat64 ? CUDNN_DATA_DOUBLE : CUDNN_DATA_FLOAT;
  return Layout::dense(type, parameters.dims(), CUDNN_TENSOR_NCHW);
}

BatchNorm forward_of(cudnnBatchNormMode_t mode, NormFusion fusion, const Layout* x, const Layout* z,
                     const Layout* y, const Layout* parameters) {
  BatchNorm problem = batch_norm_of(mode, x);
  problem.relu = fusion.has_relu();
  problem.propagates_nan =
      problem.relu && fusion.activation->nan_propagation == CUDNN_PROPAGATE_NAN;
  if (fusion.adds()) problem.z = tensor_of("zDesc", z);
  problem.y = tensor_of("yDesc", y);
  adopt_parameters(problem, "bnScaleBiasMeanVarDesc", parameters);
  return problem;
}

BatchNorm backward_of(cudnnBatchNormMode_t mode, NormFusion fusion, const Layout* x,
                      const Layout* y, const Layout* dy, const Layout* dz, const Layout* dx,
                      const Layout* parameters) {
  BatchNorm problem = batch_norm_of(mode, x);
  problem.pass = Pass::kBackward;
  problem.relu = fusion.has_relu();
  if (problem.relu) problem.y = tensor_of("yDesc", y);
  problem.dy = tensor_of("dyDesc", dy);
  if (fusion.adds()) problem.dz = tensor_of("dzDesc", dz);
  problem.dx = tensor_of("dxDesc", dx);
  adopt_parameters(problem, "dBnScaleBiasDesc", parameters);
  return problem;
}

size_t backward_workspace_of(cudnnHandle_t handle, BatchNorm problem) {
  const size_t with_statistics = workspace_here_of(handle, problem);
  problem.recomputes_statistics = true;
  return std::max(with_statistics, workspace_here_of(handle, problem));
}

void set_epsilon(Call& call, double epsilon) {
  GLASSDNN_REQUIRE(epsilon >= CUDNN_BN_MIN_EPSILON, "epsilon is {}, but must be at least {}",
                   epsilon, CUDNN_BN_MIN_EPSILON);
  call.set_scalar(BatchNorm::kEpsilon, epsilon);
}

void bind_affine(Call& call, BatchNorm& problem, const void* x, void* y, const void* scale,
                 const void* bias) {
  call.bind(BatchNorm::kX, "x", x, problem.x);
  call.bind(BatchNorm::kY, "y", y, problem.y);
  call.bind(BatchNorm::kScale, "bnScale", scale, problem.parameter_type());
  call.bind(BatchNorm::kBias, "bnBias", bias, problem.parameter_type());
}

void bind_estimates(Call& call, BatchNorm& problem, const void* mean, const void* variance) {
  problem.pass = Pass::kInference;
  call.bind(BatchNorm::kRunningMean, "estimatedMean", mean, problem.parameter_type());
  call.bind(BatchNorm::kRunningVariance, "estimatedVariance", variance, problem.parameter_type());
}

void bind_training_statistics(Call& call, const BatchNorm& problem, double momentum,
                              void* running_mean, void* running_variance, void* saved_mean,
                              void* saved_inverse_deviation) {
  call.set_scalar(BatchNorm::kMomentum, momentum);
  bind_pair(call, problem, {BatchNorm::kRunningMean, "resultRunningMean", running_mean},
            {BatchNorm::kRunningVariance, "resultRunningVariance", running_variance});
  bind_pair(call, problem, {BatchNorm::kSavedMean, "resultSaveMean", saved_mean},
            {BatchNorm::kSavedInverseDeviation, "resultSaveInvVariance", saved_inverse_deviation});
}

void bind_gradients(Call& call, BatchNorm& problem, const void* x, const void* dy, void* dx,
                    const void* scale, void* scale_gradient, void* bias_gradient,
                    const void* saved_mean, const void* saved_inverse_deviation) {
  const DataType type = problem.parameter_type();
  call.bind(BatchNorm::kX, "x", x, problem.x);
  call.bind(BatchNorm::kDy, "dy", dy, problem.dy);
  call.bind(BatchNorm::kDx, "dx", dx, problem.dx);
  call.bind(BatchNorm::kScale, "bnScale", scale, type);
  call.bind(BatchNorm::kScaleGradient, "dBnScale", scale_gradient, type);
  call.bind(BatchNorm::kBiasGradient, "dBnBias", bias_gradient, type);
  problem.recomputes_statistics =
      !bind_pair(call, problem, {BatchNorm::kSavedMean, "savedMean", saved_mean},
                 {BatchNorm::kSavedInverseDeviation, "savedInvVariance", saved_inverse_deviation});
}

void blend_gradients(Call& call, BatchNorm& problem, const void* alpha, const void* beta,
                     const void* parameter_alpha, const void* parameter_beta) {
  const DataType type = problem.x.type();
  call.scale(BatchNorm::kAlpha, "alphaDataDiff", alpha, type);
  problem.accumulates = call.scale(BatchNorm::kBeta, "betaDataDiff", beta, type) != 0;
  call.scale(BatchNorm::kParameterAlpha, "alphaParamDiff", parameter_alpha, type);
  call.scale(BatchNorm::kParameterBeta, "betaParamDiff", parameter_beta, type);
}

extern "C" {

cudnnStatus_t cudnnDeriveBNTensorDescriptor(cudnnTensorDescriptor_t derivedBnDesc,
                                            cudnnTensorDescriptor_t xDesc,
                                            cudnnBatchNormMode_t mode) {
  return guard(__func__,
               [&] { deref("derivedBnDesc", derivedBnDesc) = {parameter_layout(mode, xDesc)}; });
}

cudnnStatus_t cudnnGetBatchNormalizationForwardTrainingExWorkspaceSize(
    cudnnHandle_t handle, cudnnBatchNormMode_t mode, cudnnBatchNormOps_t bnOps,
    cudnnTensorDescriptor_t xDesc, cudnnTensorDescriptor_t zDesc, cudnnTensorDescriptor_t yDesc,
    cudnnTensorDescriptor_t bnScaleBiasMeanVarDesc, cudnnActivationDescriptor_t activationDesc,
    size_t* sizeInBytes) {
  return guard(__func__, [&] {
    deref("sizeInBytes", sizeInBytes) = workspace_here_of(
        handle,
        forward_of(mode, {bnOps, activationDesc}, xDesc, zDesc, yDesc, bnScaleBiasMeanVarDesc));
  });
}

cudnnStatus_t cudnnGetBatchNormalizationBackwardExWorkspaceSize(
    cudnnHandle_t handle, cudnnBatchNormMode_t mode, cudnnBatchNormOps_t bnOps,
    cudnnTensorDescriptor_t xDesc, cudnnTensorDescriptor_t yDesc, cudnnTensorDescriptor_t dyDesc,
    cudnnTensorDescriptor_t dzDesc, cudnnTensorDescriptor_t dxDesc,
    cudnnTensorDescriptor_t dBnScaleBiasDesc, cudnnActivationDescriptor_t activationDesc,
    size_t* sizeInBytes) {
  return guard(__func__, [&] {
    deref("sizeInBytes", sizeInBytes) =
        backward_workspace_of(handle, backward_of(mode, {bnOps, activationDesc}, xDesc, yDesc,
                                                  dyDesc, dzDesc, dxDesc, dBnScaleBiasDesc));
  });
}

// The backward pass takes ReLU's mask from y, so nothing has to be kept.
cudnnStatus_t cudnnGetBatchNormalizationTrainingExReserveSpaceSize(
    cudnnHandle_t handle, cudnnBatchNormMode_t mode, cudnnBatchNormOps_t bnOps,
    cudnnActivationDescriptor_t activationDesc, cudnnTensorDescriptor_t xDesc,
    size_t* sizeInBytes) {
  return guard(__func__, [&] {
    non_null("handle", handle);
    batch_norm_of(mode, xDesc);
    NormFusion{bnOps, activationDesc}.has_relu();
    deref("sizeInBytes", sizeInBytes) = 0;
  });
}

cudnnStatus_t cudnnBatchNormalizationForwardInference(
    cudnnHandle_t handle, cudnnBatchNormMode_t mode, const void* alpha, const void* beta,
    cudnnTensorDescriptor_t xDesc, const void* x, cudnnTensorDescriptor_t yDesc, void* y,
    cudnnTensorDescriptor_t bnScaleBiasMeanVarDesc, const void* bnScale, const void* bnBias,
    const void* estimatedMean, const void* estimatedVariance, double epsilon) {
  return guard_call(__func__, handle, [&](Call& call) {
    BatchNorm problem = forward_of(mode, {}, xDesc, nullptr, yDesc, bnScaleBiasMeanVarDesc);
    bind_affine(call, problem, x, y, bnScale, bnBias);
    bind_estimates(call, problem, estimatedMean, estimatedVariance);
    call.blend(problem, alpha, beta);
    set_epsilon(call, epsilon);
    call.run(problem);
  });
}

cudnnStatus_t cudnnBatchNormalizationForwardTraining(
    cudnnHandle_t handle, cudnnBatchNormMode_t mode, const void* alpha, const void* beta,
    cudnnTensorDescriptor_t xDesc, const void* x, cudnnTensorDescriptor_t yDesc, void* y,
    cudnnTensorDescriptor_t bnScaleBiasMeanVarDesc, const void* bnScale, const void* bnBias,
    double exponentialAverageFactor, void* resultRunningMean, void* resultRunningVariance,
    double epsilon, void* resultSaveMean, void* resultSaveInvVariance) {
  return guard_call(__func__, handle, [&](Call& call) {
    BatchNorm problem = forward_of(mode, {}, xDesc, nullptr, yDesc, bnScaleBiasMeanVarDesc);
    bind_affine(call, problem, x, y, bnScale, bnBias);
    bind_training_statistics(call, problem, exponentialAverageFactor, resultRunningMean,
                             resultRunningVariance, resultSaveMean, resultSaveInvVariance);
    call.blend(problem, alpha, beta);
    set_epsilon(call, epsilon);
    call.run(problem);
  });
}

cudnnStatus_t cudnnBatchNormalizationForwardTrainingEx(
    cudnnHandle_t handle, cudnnBatchNormMode_t mode, cudnnBatchNormOps_t bnOps, const void* alpha,
    const void* beta, cudnnTensorDescriptor_t xDesc, const void* xData,
    cudnnTensorDescriptor_t zDesc, const void* zData, cudnnTensorDescriptor_t yDesc, void* yData,
    cudnnTensorDescriptor_t bnScaleBiasMeanVarDesc, const void* bnScale, const void* bnBias,
    double exponentialAverageFactor, void* resultRunningMean, void* resultRunningVariance,
    double epsilon, void* resultSaveMean, void* resultSaveInvVariance,
    cudnnActivationDescriptor_t activationDesc, void* workspace, size_t workSpaceSizeInBytes,
    void* /*reserveSpace*/, size_t /*reserveSpaceSizeInBytes*/) {
  return guard_call(__func__, handle, [&](Call& call) {
    BatchNorm problem =
        forward_of(mode, {bnOps, activationDesc}, xDesc, zDesc, yDesc, bnScaleBiasMeanVarDesc);
    bind_affine(call, problem, xData, yData, bnScale, bnBias);
    if (problem.z.present()) call.bind(BatchNorm::kZ, "z", zData, problem.z);
    bind_training_statistics(call, problem, exponentialAverageFactor, resultRunningMean,
                             resultRunningVariance, resultSaveMean, resultSaveInvVariance);
    call.blend(problem, alpha, beta);
    set_epsilon(call, epsilon);
    call.run(problem, workspace, workSpaceSizeInBytes);
  });
}

cudnnStatus_t cudnnBatchNormalizationBackward(
    cudnnHandle_t handle, cudnnBatchNormMode_t mode, const void* alphaDataDiff,
    const void* betaDataDiff, const void* alphaParamDiff, const void* betaParamDiff,
    cudnnTensorDescriptor_t xDesc, const void* x, cudnnTensorDescriptor_t dyDesc, const void* dy,
    cudnnTensorDescriptor_t dxDesc, void* dx, cudnnTensorDescriptor_t dBnScaleBiasDesc,
    const void* bnScale, void* dBnScaleResult, void* dBnBiasResult, double epsilon,
    const void* savedMean, const void* savedInvVariance) {
  return guard_call(__func__, handle, [&](Call& call) {
    BatchNorm problem =
        backward_of(mode, {}, xDesc, nullptr, dyDesc, nullptr, dxDesc, dBnScaleBiasDesc);
    bind_gradients(call, problem, x, dy, dx, bnScale, dBnScaleResult, dBnBiasResult, savedMean,
                   savedInvVariance);
    blend_gradients(call, problem, alphaDataDiff, betaDataDiff, alphaParamDiff, betaParamDiff);
    set_epsilon(call, epsilon);
    call.run(problem);
  });
}

cudnnStatus_t cudnnBatchNormalizationBackwardEx(
    cudnnHandle_t handle, cudnnBatchNormMode_t mode, cudnnBatchNormOps_t bnOps,
    const void* alphaDataDiff, const void* betaDataDiff, const void* alphaParamDiff,
    const void* betaParamDiff, cudnnTensorDescriptor_t xDesc, const void* xData,
    cudnnTensorDescriptor_t yDesc, const void* yData, cudnnTensorDescriptor_t dyDesc,
    const void* dyData, cudnnTensorDescriptor_t dzDesc, void* dzData,
    cudnnTensorDescriptor_t dxDesc, void* dxData, cudnnTensorDescriptor_t dBnScaleBiasDesc,
    const void* bnScaleData, const void* /*bnBiasData*/, void* dBnScaleData, void* dBnBiasData,
    double epsilon, const void* savedMean, const void* savedInvVariance,
    cudnnActivationDescriptor_t activationDesc, void* workSpace, size_t workSpaceSizeInBytes,
    void* /*reserveSpace*/, size_t /*reserveSpaceSizeInBytes*/) {
  return guard_call(__func__, handle, [&](Call& call) {
    BatchNorm problem = backward_of(mode, {bnOps, activationDesc}, xDesc, yDesc, dyDesc, dzDesc,
                                    dxDesc, dBnScaleBiasDesc);
    bind_gradients(call, problem, xData, dyData, dxData, bnScaleData, dBnScaleData, dBnBiasData,
                   savedMean, savedInvVariance);
    if (problem.relu) call.bind(BatchNorm::kY, "y", yData, problem.y);
    if (problem.dz.present()) call.bind(BatchNorm::kDz, "dz", dzData, problem.dz);
    blend_gradients(call, problem, alphaDataDiff, betaDataDiff, alphaParamDiff, betaParamDiff);
    set_epsilon(call, epsilon);
    call.run(problem, workSpace, workSpaceSizeInBytes);
  });
}

}  // extern "C"
}  // namespace glassdnn::api
