/* The calls for recurrent networks that cuDNN 9 removed. */

#ifndef GLASSDNN_OLD_RNN_H_
#define GLASSDNN_OLD_RNN_H_

#include "old_algorithms.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The network. Setting it resets the options below. The data give its type and input size. */

cudnnStatus_t cudnnSetRNNDescriptor_v6(cudnnHandle_t handle, cudnnRNNDescriptor_t rnnDesc,
                                       int hiddenSize, int numLayers,
                                       cudnnDropoutDescriptor_t dropoutDesc,
                                       cudnnRNNInputMode_t inputMode,
                                       cudnnDirectionMode_t direction, cudnnRNNMode_t cellMode,
                                       cudnnRNNAlgo_t algo, cudnnDataType_t mathPrec);

#if GLASSDNN_API_MAJOR != 7
cudnnStatus_t cudnnGetRNNDescriptor_v6(cudnnHandle_t handle, cudnnRNNDescriptor_t rnnDesc,
                                       int* hiddenSize, int* numLayers,
                                       cudnnDropoutDescriptor_t* dropoutDesc,
                                       cudnnRNNInputMode_t* inputMode,
                                       cudnnDirectionMode_t* direction, cudnnRNNMode_t* cellMode,
                                       cudnnRNNAlgo_t* algo, cudnnDataType_t* mathPrec);
#endif

#if GLASSDNN_API_MAJOR != 8
cudnnStatus_t cudnnSetRNNDescriptor(cudnnHandle_t handle, cudnnRNNDescriptor_t rnnDesc,
                                    int hiddenSize, int numLayers,
                                    cudnnDropoutDescriptor_t dropoutDesc,
                                    cudnnRNNInputMode_t inputMode, cudnnDirectionMode_t direction,
                                    cudnnRNNMode_t cellMode, cudnnRNNAlgo_t algo,
                                    cudnnDataType_t mathPrec);

cudnnStatus_t cudnnSetRNNDescriptor_v5(cudnnRNNDescriptor_t rnnDesc, int hiddenSize, int numLayers,
                                       cudnnDropoutDescriptor_t dropoutDesc,
                                       cudnnRNNInputMode_t inputMode,
                                       cudnnDirectionMode_t direction, cudnnRNNMode_t cellMode,
                                       cudnnDataType_t mathPrec);

cudnnStatus_t cudnnGetRNNDescriptor(cudnnHandle_t handle, cudnnRNNDescriptor_t rnnDesc,
                                    int* hiddenSize, int* numLayers,
                                    cudnnDropoutDescriptor_t* dropoutDesc,
                                    cudnnRNNInputMode_t* inputMode, cudnnDirectionMode_t* direction,
                                    cudnnRNNMode_t* cellMode, cudnnRNNAlgo_t* algo,
                                    cudnnDataType_t* mathPrec);
#endif

/* Its options. */

typedef unsigned cudnnRNNPaddingMode_t;

cudnnStatus_t cudnnSetRNNMatrixMathType(cudnnRNNDescriptor_t rnnDesc, cudnnMathType_t mType);

cudnnStatus_t cudnnGetRNNMatrixMathType(cudnnRNNDescriptor_t rnnDesc, cudnnMathType_t* mType);

cudnnStatus_t cudnnSetRNNBiasMode(cudnnRNNDescriptor_t rnnDesc, cudnnRNNBiasMode_t biasMode);

cudnnStatus_t cudnnGetRNNBiasMode(cudnnRNNDescriptor_t rnnDesc, cudnnRNNBiasMode_t* biasMode);

cudnnStatus_t cudnnSetRNNPaddingMode(cudnnRNNDescriptor_t rnnDesc,
                                     cudnnRNNPaddingMode_t paddingMode);

cudnnStatus_t cudnnGetRNNPaddingMode(cudnnRNNDescriptor_t rnnDesc,
                                     cudnnRNNPaddingMode_t* paddingMode);

cudnnStatus_t cudnnRNNSetClip(cudnnHandle_t handle, cudnnRNNDescriptor_t rnnDesc,
                              cudnnRNNClipMode_t clipMode, cudnnNanPropagation_t clipNanOpt,
                              double lclip, double rclip);

cudnnStatus_t cudnnRNNGetClip(cudnnHandle_t handle, cudnnRNNDescriptor_t rnnDesc,
                              cudnnRNNClipMode_t* clipMode, cudnnNanPropagation_t* clipNanOpt,
                              double* lclip, double* rclip);

cudnnStatus_t cudnnSetRNNProjectionLayers(cudnnHandle_t handle, cudnnRNNDescriptor_t rnnDesc,
                                          int recProjSize, int outProjSize);

cudnnStatus_t cudnnGetRNNProjectionLayers(cudnnHandle_t handle, cudnnRNNDescriptor_t rnnDesc,
                                          int* recProjSize, int* outProjSize);

cudnnStatus_t cudnnSetRNNAlgorithmDescriptor(cudnnHandle_t handle, cudnnRNNDescriptor_t rnnDesc,
                                             cudnnAlgorithmDescriptor_t algoDesc);

/* Plans for CUDNN_RNN_ALGO_PERSIST_DYNAMIC. */

typedef struct cudnnPersistentRNNPlan* cudnnPersistentRNNPlan_t;

cudnnStatus_t cudnnCreatePersistentRNNPlan(cudnnRNNDescriptor_t rnnDesc, int minibatch,
                                           cudnnDataType_t dataType,
                                           cudnnPersistentRNNPlan_t* plan);

cudnnStatus_t cudnnDestroyPersistentRNNPlan(cudnnPersistentRNNPlan_t plan);

cudnnStatus_t cudnnSetPersistentRNNPlan(cudnnRNNDescriptor_t rnnDesc,
                                        cudnnPersistentRNNPlan_t plan);

/* Buffers. */

cudnnStatus_t cudnnGetRNNWorkspaceSize(cudnnHandle_t handle, cudnnRNNDescriptor_t rnnDesc,
                                       int seqLength, const cudnnTensorDescriptor_t* xDesc,
                                       size_t* sizeInBytes);

cudnnStatus_t cudnnGetRNNTrainingReserveSize(cudnnHandle_t handle, cudnnRNNDescriptor_t rnnDesc,
                                             int seqLength, const cudnnTensorDescriptor_t* xDesc,
                                             size_t* sizeInBytes);

cudnnStatus_t cudnnGetRNNParamsSize(cudnnHandle_t handle, cudnnRNNDescriptor_t rnnDesc,
                                    cudnnTensorDescriptor_t xDesc, size_t* sizeInBytes,
                                    cudnnDataType_t dataType);

cudnnStatus_t cudnnGetRNNLinLayerMatrixParams(cudnnHandle_t handle, cudnnRNNDescriptor_t rnnDesc,
                                              int pseudoLayer, cudnnTensorDescriptor_t xDesc,
                                              cudnnFilterDescriptor_t wDesc, const void* w,
                                              int linLayerID,
                                              cudnnFilterDescriptor_t linLayerMatDesc,
                                              void** linLayerMat);

cudnnStatus_t cudnnGetRNNLinLayerBiasParams(cudnnHandle_t handle, cudnnRNNDescriptor_t rnnDesc,
                                            int pseudoLayer, cudnnTensorDescriptor_t xDesc,
                                            cudnnFilterDescriptor_t wDesc, const void* w,
                                            int linLayerID,
                                            cudnnFilterDescriptor_t linLayerBiasDesc,
                                            void** linLayerBias);

/* Passes over packed sequences, with a tensor descriptor for each step. */

cudnnStatus_t cudnnRNNForwardInference(cudnnHandle_t handle, cudnnRNNDescriptor_t rnnDesc,
                                       int seqLength, const cudnnTensorDescriptor_t* xDesc,
                                       const void* x, cudnnTensorDescriptor_t hxDesc,
                                       const void* hx, cudnnTensorDescriptor_t cxDesc,
                                       const void* cx, cudnnFilterDescriptor_t wDesc, const void* w,
                                       const cudnnTensorDescriptor_t* yDesc, void* y,
                                       cudnnTensorDescriptor_t hyDesc, void* hy,
                                       cudnnTensorDescriptor_t cyDesc, void* cy, void* workSpace,
                                       size_t workSpaceSizeInBytes);

cudnnStatus_t cudnnRNNForwardTraining(
    cudnnHandle_t handle, cudnnRNNDescriptor_t rnnDesc, int seqLength,
    const cudnnTensorDescriptor_t* xDesc, const void* x, cudnnTensorDescriptor_t hxDesc,
    const void* hx, cudnnTensorDescriptor_t cxDesc, const void* cx, cudnnFilterDescriptor_t wDesc,
    const void* w, const cudnnTensorDescriptor_t* yDesc, void* y, cudnnTensorDescriptor_t hyDesc,
    void* hy, cudnnTensorDescriptor_t cyDesc, void* cy, void* workSpace,
    size_t workSpaceSizeInBytes, void* reserveSpace, size_t reserveSpaceSizeInBytes);

cudnnStatus_t cudnnRNNBackwardData(
    cudnnHandle_t handle, cudnnRNNDescriptor_t rnnDesc, int seqLength,
    const cudnnTensorDescriptor_t* yDesc, const void* y, const cudnnTensorDescriptor_t* dyDesc,
    const void* dy, cudnnTensorDescriptor_t dhyDesc, const void* dhy,
    cudnnTensorDescriptor_t dcyDesc, const void* dcy, cudnnFilterDescriptor_t wDesc, const void* w,
    cudnnTensorDescriptor_t hxDesc, const void* hx, cudnnTensorDescriptor_t cxDesc, const void* cx,
    const cudnnTensorDescriptor_t* dxDesc, void* dx, cudnnTensorDescriptor_t dhxDesc, void* dhx,
    cudnnTensorDescriptor_t dcxDesc, void* dcx, void* workSpace, size_t workSpaceSizeInBytes,
    void* reserveSpace, size_t reserveSpaceSizeInBytes);

cudnnStatus_t cudnnRNNBackwardWeights(cudnnHandle_t handle, cudnnRNNDescriptor_t rnnDesc,
                                      int seqLength, const cudnnTensorDescriptor_t* xDesc,
                                      const void* x, cudnnTensorDescriptor_t hxDesc, const void* hx,
                                      const cudnnTensorDescriptor_t* yDesc, const void* y,
                                      const void* workSpace, size_t workSpaceSizeInBytes,
                                      cudnnFilterDescriptor_t dwDesc, void* dw,
                                      const void* reserveSpace, size_t reserveSpaceSizeInBytes);

/* Passes over sequences in any layout. The arguments for attention are reserved. */

cudnnStatus_t cudnnRNNForwardInferenceEx(
    cudnnHandle_t handle, cudnnRNNDescriptor_t rnnDesc, cudnnRNNDataDescriptor_t xDesc,
    const void* x, cudnnTensorDescriptor_t hxDesc, const void* hx, cudnnTensorDescriptor_t cxDesc,
    const void* cx, cudnnFilterDescriptor_t wDesc, const void* w, cudnnRNNDataDescriptor_t yDesc,
    void* y, cudnnTensorDescriptor_t hyDesc, void* hy, cudnnTensorDescriptor_t cyDesc, void* cy,
    cudnnRNNDataDescriptor_t kDesc, const void* keys, cudnnRNNDataDescriptor_t cDesc, void* cAttn,
    cudnnRNNDataDescriptor_t iDesc, void* iAttn, cudnnRNNDataDescriptor_t qDesc, void* queries,
    void* workSpace, size_t workSpaceSizeInBytes);

cudnnStatus_t cudnnRNNForwardTrainingEx(
    cudnnHandle_t handle, cudnnRNNDescriptor_t rnnDesc, cudnnRNNDataDescriptor_t xDesc,
    const void* x, cudnnTensorDescriptor_t hxDesc, const void* hx, cudnnTensorDescriptor_t cxDesc,
    const void* cx, cudnnFilterDescriptor_t wDesc, const void* w, cudnnRNNDataDescriptor_t yDesc,
    void* y, cudnnTensorDescriptor_t hyDesc, void* hy, cudnnTensorDescriptor_t cyDesc, void* cy,
    cudnnRNNDataDescriptor_t kDesc, const void* keys, cudnnRNNDataDescriptor_t cDesc, void* cAttn,
    cudnnRNNDataDescriptor_t iDesc, void* iAttn, cudnnRNNDataDescriptor_t qDesc, void* queries,
    void* workSpace, size_t workSpaceSizeInBytes, void* reserveSpace,
    size_t reserveSpaceSizeInBytes);

cudnnStatus_t cudnnRNNBackwardDataEx(
    cudnnHandle_t handle, cudnnRNNDescriptor_t rnnDesc, cudnnRNNDataDescriptor_t yDesc,
    const void* y, cudnnRNNDataDescriptor_t dyDesc, const void* dy, cudnnRNNDataDescriptor_t dcDesc,
    const void* dcAttn, cudnnTensorDescriptor_t dhyDesc, const void* dhy,
    cudnnTensorDescriptor_t dcyDesc, const void* dcy, cudnnFilterDescriptor_t wDesc, const void* w,
    cudnnTensorDescriptor_t hxDesc, const void* hx, cudnnTensorDescriptor_t cxDesc, const void* cx,
    cudnnRNNDataDescriptor_t dxDesc, void* dx, cudnnTensorDescriptor_t dhxDesc, void* dhx,
    cudnnTensorDescriptor_t dcxDesc, void* dcx, cudnnRNNDataDescriptor_t dkDesc, void* dkeys,
    void* workSpace, size_t workSpaceSizeInBytes, void* reserveSpace,
    size_t reserveSpaceSizeInBytes);

cudnnStatus_t cudnnRNNBackwardWeightsEx(cudnnHandle_t handle, cudnnRNNDescriptor_t rnnDesc,
                                        cudnnRNNDataDescriptor_t xDesc, const void* x,
                                        cudnnTensorDescriptor_t hxDesc, const void* hx,
                                        cudnnRNNDataDescriptor_t yDesc, const void* y,
                                        void* workSpace, size_t workSpaceSizeInBytes,
                                        cudnnFilterDescriptor_t dwDesc, void* dw,
                                        void* reserveSpace, size_t reserveSpaceSizeInBytes);

/* Searches for an algorithm. */

cudnnStatus_t cudnnGetRNNForwardInferenceAlgorithmMaxCount(cudnnHandle_t handle,
                                                           cudnnRNNDescriptor_t rnnDesc,
                                                           int* count);

cudnnStatus_t cudnnGetRNNForwardTrainingAlgorithmMaxCount(cudnnHandle_t handle,
                                                          cudnnRNNDescriptor_t rnnDesc, int* count);

cudnnStatus_t cudnnGetRNNBackwardDataAlgorithmMaxCount(cudnnHandle_t handle,
                                                       cudnnRNNDescriptor_t rnnDesc, int* count);

cudnnStatus_t cudnnGetRNNBackwardWeightsAlgorithmMaxCount(cudnnHandle_t handle,
                                                          cudnnRNNDescriptor_t rnnDesc, int* count);

cudnnStatus_t cudnnFindRNNForwardInferenceAlgorithmEx(
    cudnnHandle_t handle, cudnnRNNDescriptor_t rnnDesc, int seqLength,
    const cudnnTensorDescriptor_t* xDesc, const void* x, cudnnTensorDescriptor_t hxDesc,
    const void* hx, cudnnTensorDescriptor_t cxDesc, const void* cx, cudnnFilterDescriptor_t wDesc,
    const void* w, const cudnnTensorDescriptor_t* yDesc, void* y, cudnnTensorDescriptor_t hyDesc,
    void* hy, cudnnTensorDescriptor_t cyDesc, void* cy, float findIntensity, int requestedAlgoCount,
    int* returnedAlgoCount, cudnnAlgorithmPerformance_t* perfResults, void* workSpace,
    size_t workSpaceSizeInBytes);

cudnnStatus_t cudnnFindRNNForwardTrainingAlgorithmEx(
    cudnnHandle_t handle, cudnnRNNDescriptor_t rnnDesc, int seqLength,
    const cudnnTensorDescriptor_t* xDesc, const void* x, cudnnTensorDescriptor_t hxDesc,
    const void* hx, cudnnTensorDescriptor_t cxDesc, const void* cx, cudnnFilterDescriptor_t wDesc,
    const void* w, const cudnnTensorDescriptor_t* yDesc, void* y, cudnnTensorDescriptor_t hyDesc,
    void* hy, cudnnTensorDescriptor_t cyDesc, void* cy, float findIntensity, int requestedAlgoCount,
    int* returnedAlgoCount, cudnnAlgorithmPerformance_t* perfResults, void* workSpace,
    size_t workSpaceSizeInBytes, void* reserveSpace, size_t reserveSpaceSizeInBytes);

cudnnStatus_t cudnnFindRNNBackwardDataAlgorithmEx(
    cudnnHandle_t handle, cudnnRNNDescriptor_t rnnDesc, int seqLength,
    const cudnnTensorDescriptor_t* yDesc, const void* y, const cudnnTensorDescriptor_t* dyDesc,
    const void* dy, cudnnTensorDescriptor_t dhyDesc, const void* dhy,
    cudnnTensorDescriptor_t dcyDesc, const void* dcy, cudnnFilterDescriptor_t wDesc, const void* w,
    cudnnTensorDescriptor_t hxDesc, const void* hx, cudnnTensorDescriptor_t cxDesc, const void* cx,
    const cudnnTensorDescriptor_t* dxDesc, void* dx, cudnnTensorDescriptor_t dhxDesc, void* dhx,
    cudnnTensorDescriptor_t dcxDesc, void* dcx, float findIntensity, int requestedAlgoCount,
    int* returnedAlgoCount, cudnnAlgorithmPerformance_t* perfResults, void* workSpace,
    size_t workSpaceSizeInBytes, void* reserveSpace, size_t reserveSpaceSizeInBytes);

cudnnStatus_t cudnnFindRNNBackwardWeightsAlgorithmEx(
    cudnnHandle_t handle, cudnnRNNDescriptor_t rnnDesc, int seqLength,
    const cudnnTensorDescriptor_t* xDesc, const void* x, cudnnTensorDescriptor_t hxDesc,
    const void* hx, const cudnnTensorDescriptor_t* yDesc, const void* y, float findIntensity,
    int requestedAlgoCount, int* returnedAlgoCount, cudnnAlgorithmPerformance_t* perfResults,
    const void* workSpace, size_t workSpaceSizeInBytes, cudnnFilterDescriptor_t dwDesc, void* dw,
    const void* reserveSpace, size_t reserveSpaceSizeInBytes);

#ifdef __cplusplus
}
#endif

#endif /* GLASSDNN_OLD_RNN_H_ */
