/* The ways to choose and keep an algorithm that cuDNN 9 removed. */

#ifndef GLASSDNN_OLD_ALGORITHMS_H_
#define GLASSDNN_OLD_ALGORITHMS_H_

#include "convolution.h"
#include "rnn.h"

#ifdef __cplusplus
extern "C" {
#endif

/* An algorithm of any routine. */

typedef struct cudnnAlgorithmUnionStruct {
  union Algorithm {
    cudnnConvolutionFwdAlgo_t convFwdAlgo;
    cudnnConvolutionBwdFilterAlgo_t convBwdFilterAlgo;
    cudnnConvolutionBwdDataAlgo_t convBwdDataAlgo;
    cudnnRNNAlgo_t RNNAlgo;
    cudnnCTCLossAlgo_t CTCLossAlgo;
  } algo;
} cudnnAlgorithm_t;

typedef struct cudnnAlgorithmStruct* cudnnAlgorithmDescriptor_t;

cudnnStatus_t cudnnCreateAlgorithmDescriptor(cudnnAlgorithmDescriptor_t* algoDesc);

cudnnStatus_t cudnnDestroyAlgorithmDescriptor(cudnnAlgorithmDescriptor_t algoDesc);

cudnnStatus_t cudnnSetAlgorithmDescriptor(cudnnAlgorithmDescriptor_t algoDesc,
                                          cudnnAlgorithm_t algorithm);

cudnnStatus_t cudnnGetAlgorithmDescriptor(cudnnAlgorithmDescriptor_t algoDesc,
                                          cudnnAlgorithm_t* algorithm);

cudnnStatus_t cudnnCopyAlgorithmDescriptor(cudnnAlgorithmDescriptor_t src,
                                           cudnnAlgorithmDescriptor_t dest);

cudnnStatus_t cudnnGetAlgorithmSpaceSize(cudnnHandle_t handle, cudnnAlgorithmDescriptor_t algoDesc,
                                         size_t* algoSpaceSizeInBytes);

cudnnStatus_t cudnnSaveAlgorithm(cudnnHandle_t handle, cudnnAlgorithmDescriptor_t algoDesc,
                                 void* algoSpace, size_t algoSpaceSizeInBytes);

cudnnStatus_t cudnnRestoreAlgorithm(cudnnHandle_t handle, void* algoSpace,
                                    size_t algoSpaceSizeInBytes,
                                    cudnnAlgorithmDescriptor_t algoDesc);

/* What a search found. */

typedef struct cudnnAlgorithmPerformanceStruct* cudnnAlgorithmPerformance_t;

cudnnStatus_t cudnnCreateAlgorithmPerformance(cudnnAlgorithmPerformance_t* algoPerf,
                                              int numberToCreate);

cudnnStatus_t cudnnDestroyAlgorithmPerformance(cudnnAlgorithmPerformance_t* algoPerf,
                                               int numberToDestroy);

cudnnStatus_t cudnnSetAlgorithmPerformance(cudnnAlgorithmPerformance_t algoPerf,
                                           cudnnAlgorithmDescriptor_t algoDesc,
                                           cudnnStatus_t status, float time, size_t memory);

cudnnStatus_t cudnnGetAlgorithmPerformance(cudnnAlgorithmPerformance_t algoPerf,
                                           cudnnAlgorithmDescriptor_t* algoDesc,
                                           cudnnStatus_t* status, float* time, size_t* memory);

/* A convolution's algorithm, by its workspace. */

#if GLASSDNN_API_MAJOR != 8

typedef enum {
  CUDNN_CONVOLUTION_FWD_NO_WORKSPACE = 0,
  CUDNN_CONVOLUTION_FWD_PREFER_FASTEST = 1,
  CUDNN_CONVOLUTION_FWD_SPECIFY_WORKSPACE_LIMIT = 2,
} cudnnConvolutionFwdPreference_t;

typedef enum {
  CUDNN_CONVOLUTION_BWD_DATA_NO_WORKSPACE = 0,
  CUDNN_CONVOLUTION_BWD_DATA_PREFER_FASTEST = 1,
  CUDNN_CONVOLUTION_BWD_DATA_SPECIFY_WORKSPACE_LIMIT = 2,
} cudnnConvolutionBwdDataPreference_t;

typedef enum {
  CUDNN_CONVOLUTION_BWD_FILTER_NO_WORKSPACE = 0,
  CUDNN_CONVOLUTION_BWD_FILTER_PREFER_FASTEST = 1,
  CUDNN_CONVOLUTION_BWD_FILTER_SPECIFY_WORKSPACE_LIMIT = 2,
} cudnnConvolutionBwdFilterPreference_t;

cudnnStatus_t cudnnGetConvolutionForwardAlgorithm(
    cudnnHandle_t handle, cudnnTensorDescriptor_t xDesc, cudnnFilterDescriptor_t wDesc,
    cudnnConvolutionDescriptor_t convDesc, cudnnTensorDescriptor_t yDesc,
    cudnnConvolutionFwdPreference_t preference, size_t memoryLimitInBytes,
    cudnnConvolutionFwdAlgo_t* algo);

cudnnStatus_t cudnnGetConvolutionBackwardDataAlgorithm(
    cudnnHandle_t handle, cudnnFilterDescriptor_t wDesc, cudnnTensorDescriptor_t dyDesc,
    cudnnConvolutionDescriptor_t convDesc, cudnnTensorDescriptor_t dxDesc,
    cudnnConvolutionBwdDataPreference_t preference, size_t memoryLimitInBytes,
    cudnnConvolutionBwdDataAlgo_t* algo);

cudnnStatus_t cudnnGetConvolutionBackwardFilterAlgorithm(
    cudnnHandle_t handle, cudnnTensorDescriptor_t xDesc, cudnnTensorDescriptor_t dyDesc,
    cudnnConvolutionDescriptor_t convDesc, cudnnFilterDescriptor_t dwDesc,
    cudnnConvolutionBwdFilterPreference_t preference, size_t memoryLimitInBytes,
    cudnnConvolutionBwdFilterAlgo_t* algo);

#endif

#ifdef __cplusplus
}
#endif

#endif /* GLASSDNN_OLD_ALGORITHMS_H_ */
