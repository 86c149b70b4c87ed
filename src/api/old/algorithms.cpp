#include "api/old/algorithms.h"

#include <cstring>

#include "api/legacy/convolution.h"

namespace glassdnn::api::old {
namespace {

// A stored format, version 1.
struct SavedAlgorithm {
  std::array<char, 8> signature{'g', 'l', 'a', 's', 's', 'a', 'l', 'g'};
  uint32_t version = 1;
  cudnnAlgorithm_t algorithm{};
};

// The three kinds of preference have the same values.
template <class Algorithm>
cudnnStatus_t choose(const char* function, cudnnHandle_t handle,
                     const ConvolutionDescriptors& descriptors, int preference, size_t limit,
                     Algorithm* algorithm) {
  return guard(function, [&] {
    const std::array limits{size_t{0}, kAnyWorkspace, limit};
    checked_enum<int>("preference", preference, CUDNN_CONVOLUTION_FWD_SPECIFY_WORKSPACE_LIMIT);
    deref("algo", algorithm) =
        static_cast<Algorithm>(algorithm_within(handle, descriptors, limits[preference]));
  });
}

cudnnStatus_t cudnnGetConvolutionForwardAlgorithm(
    cudnnHandle_t handle, cudnnTensorDescriptor_t xDesc, cudnnFilterDescriptor_t wDesc,
    cudnnConvolutionDescriptor_t convDesc, cudnnTensorDescriptor_t yDesc,
    cudnnConvolutionFwdPreference_t preference, size_t memoryLimitInBytes,
    cudnnConvolutionFwdAlgo_t* algo) {
  return choose(__func__, handle, {Convolution::Pass::kForward, convDesc, xDesc, wDesc, yDesc},
                preference, memoryLimitInBytes, algo);
}

cudnnStatus_t cudnnGetConvolutionBackwardDataAlgorithm(
    cudnnHandle_t handle, cudnnFilterDescriptor_t wDesc, cudnnTensorDescriptor_t dyDesc,
    cudnnConvolutionDescriptor_t convDesc, cudnnTensorDescriptor_t dxDesc,
    cudnnConvolutionBwdDataPreference_t preference, size_t memoryLimitInBytes,
    cudnnConvolutionBwdDataAlgo_t* algo) {
  return choose(__func__, handle,
                {Convolution::Pass::kDataGradient, convDesc, dxDesc, wDesc, dyDesc}, preference,
                memoryLimitInBytes, algo);
}

cudnnStatus_t cudnnGetConvolutionBackwardFilterAlgorithm(
    cudnnHandle_t handle, cudnnTensorDescriptor_t xDesc, cudnnTensorDescriptor_t dyDesc,
    cudnnConvolutionDescriptor_t convDesc, cudnnFilterDescriptor_t dwDesc,
    cudnnConvolutionBwdFilterPreference_t preference, size_t memoryLimitInBytes,
    cudnnConvolutionBwdFilterAlgo_t* algo) {
  return choose(__func__, handle,
                {Convolution::Pass::kFilterGradient, convDesc, xDesc, dwDesc, dyDesc}, preference,
                memoryLimitInBytes, algo);
}

cudnnStatus_t cudnnCreateAlgorithmDescriptor(cudnnAlgorithmDescriptor_t* algoDesc) {
  return create(__func__, algoDesc);
}

cudnnStatus_t cudnnDestroyAlgorithmDescriptor(cudnnAlgorithmDescriptor_t algoDesc) {
  return destroy(algoDesc);
}

cudnnStatus_t cudnnSetAlgorithmDescriptor(cudnnAlgorithmDescriptor_t algoDesc,
                                          cudnnAlgorithm_t algorithm) {
  return guard(__func__, [&] { deref("algoDesc", algoDesc).algorithm = algorithm; });
}

cudnnStatus_t cudnnGetAlgorithmDescriptor(cudnnAlgorithmDescriptor_t algoDesc,
                                          cudnnAlgorithm_t* algorithm) {
  return guard(__func__,
               [&] { deref("algorithm", algorithm) = deref("algoDesc", algoDesc).algorithm; });
}

cudnnStatus_t cudnnCopyAlgorithmDescriptor(cudnnAlgorithmDescriptor_t src,
                                           cudnnAlgorithmDescriptor_t dest) {
  return guard(__func__, [&] { deref("dest", dest) = deref("src", src); });
}

cudnnStatus_t cudnnGetAlgorithmSpaceSize(cudnnHandle_t handle, cudnnAlgorithmDescriptor_t algoDesc,
                                         size_t* algoSpaceSizeInBytes) {
  return guard(__func__, [&] {
    non_null("handle", handle);
    non_null("algoDesc", algoDesc);
    deref("algoSpaceSizeInBytes", algoSpaceSizeInBytes) = sizeof(SavedAlgorithm);
  });
}

cudnnStatus_t cudnnSaveAlgorithm(cudnnHandle_t handle, cudnnAlgorithmDescriptor_t algoDesc,
                                 void* algoSpace, size_t algoSpaceSizeInBytes) {
  return guard(__func__, [&] {
    non_null("handle", handle);
    const SavedAlgorithm saved{.algorithm = deref("algoDesc", algoDesc).algorithm};
    require_room("algoSpace", algoSpace, algoSpaceSizeInBytes, sizeof saved);
    std::memcpy(algoSpace, &saved, sizeof saved);
  });
}

cudnnStatus_t cudnnRestoreAlgorithm(cudnnHandle_t handle, void* algoSpace,
                                    size_t algoSpaceSizeInBytes,
                                    cudnnAlgorithmDescriptor_t algoDesc) {
  return guard(__func__, [&] {
    non_null("handle", handle);
    const SavedAlgorithm known;
    require_room("algoSpace", algoSpace, algoSpaceSizeInBytes, sizeof known);
    SavedAlgorithm saved;
    std::memcpy(&saved, algoSpace, sizeof saved);
    if (saved.signature != known.signature)
      fail(Status::kNotSupported, "algoSpace holds no algorithm that glassdnn saved");
    if (saved.version != known.version) {
      fail(Status::kNotSupported, "algoSpace has version {}, but this release reads version {}",
           saved.version, known.version);
    }
    deref("algoDesc", algoDesc).algorithm = saved.algorithm;
  });
}

cudnnStatus_t cudnnCreateAlgorithmPerformance(cudnnAlgorithmPerformance_t* algoPerf,
                                              int numberToCreate) {
  return guard(__func__, [&] {
    non_null("algoPerf", algoPerf);
    GLASSDNN_REQUIRE(numberToCreate >= 0, "numberToCreate is {}, but must not be negative",
                     numberToCreate);
    std::vector<std::unique_ptr<cudnnAlgorithmPerformanceStruct>> made(numberToCreate);
    for (auto& each : made) each = std::make_unique<cudnnAlgorithmPerformanceStruct>();
    for (int index = 0; index < numberToCreate; ++index) algoPerf[index] = made[index].release();
  });
}

cudnnStatus_t cudnnDestroyAlgorithmPerformance(cudnnAlgorithmPerformance_t* algoPerf,
                                               int numberToDestroy) {
  for (int index = 0; algoPerf != nullptr && index < numberToDestroy; ++index)
    destroy(algoPerf[index]);
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetAlgorithmPerformance(cudnnAlgorithmPerformance_t algoPerf,
                                           cudnnAlgorithmDescriptor_t algoDesc,
                                           cudnnStatus_t status, float time, size_t memory) {
  return guard(__func__, [&] {
    deref("algoPerf", algoPerf).descriptor = algoDesc;
    algoPerf->status = status;
    algoPerf->milliseconds = time;
    algoPerf->memory = memory;
  });
}

cudnnStatus_t cudnnGetAlgorithmPerformance(cudnnAlgorithmPerformance_t algoPerf,
                                           cudnnAlgorithmDescriptor_t* algoDesc,
                                           cudnnStatus_t* status, float* time, size_t* memory) {
  return guard(__func__, [&] {
    store(algoDesc, deref("algoPerf", algoPerf).descriptor);
    store(status, algoPerf->status);
    store(time, algoPerf->milliseconds);
    store(memory, algoPerf->memory);
  });
}

}  // namespace

Functions algorithm_functions() {
  return {GLASSDNN_OLD(cudnnGetConvolutionForwardAlgorithm),
          GLASSDNN_OLD(cudnnGetConvolutionBackwardDataAlgorithm),
          GLASSDNN_OLD(cudnnGetConvolutionBackwardFilterAlgorithm),
          GLASSDNN_OLD(cudnnCreateAlgorithmDescriptor),
          GLASSDNN_OLD(cudnnDestroyAlgorithmDescriptor),
          GLASSDNN_OLD(cudnnSetAlgorithmDescriptor),
          GLASSDNN_OLD(cudnnGetAlgorithmDescriptor),
          GLASSDNN_OLD(cudnnCopyAlgorithmDescriptor),
          GLASSDNN_OLD(cudnnGetAlgorithmSpaceSize),
          GLASSDNN_OLD(cudnnSaveAlgorithm),
          GLASSDNN_OLD(cudnnRestoreAlgorithm),
          GLASSDNN_OLD(cudnnCreateAlgorithmPerformance),
          GLASSDNN_OLD(cudnnDestroyAlgorithmPerformance),
          GLASSDNN_OLD(cudnnSetAlgorithmPerformance),
          GLASSDNN_OLD(cudnnGetAlgorithmPerformance)};
}

}  // namespace glassdnn::api::old
