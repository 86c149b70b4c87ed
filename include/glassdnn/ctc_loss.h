/* The connectionist temporal classification loss. */

#ifndef GLASSDNN_CTC_LOSS_H_
#define GLASSDNN_CTC_LOSS_H_

#include "algorithms.h"
#include "tensor.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The descriptor. */

typedef enum {
  CUDNN_LOSS_NORMALIZATION_NONE = 0,
  CUDNN_LOSS_NORMALIZATION_SOFTMAX = 1,
} cudnnLossNormalizationMode_t;

cudnnStatus_t cudnnCreateCTCLossDescriptor(cudnnCTCLossDescriptor_t* ctcLossDesc);

CUDNN_DEPRECATED cudnnStatus_t cudnnSetCTCLossDescriptor(cudnnCTCLossDescriptor_t ctcLossDesc,
                                                         cudnnDataType_t compType);

CUDNN_DEPRECATED cudnnStatus_t cudnnSetCTCLossDescriptorEx(cudnnCTCLossDescriptor_t ctcLossDesc,
                                                           cudnnDataType_t compType,
                                                           cudnnLossNormalizationMode_t normMode,
                                                           cudnnNanPropagation_t gradMode);

#if GLASSDNN_API_MAJOR >= 8
CUDNN_DEPRECATED cudnnStatus_t cudnnSetCTCLossDescriptor_v8(cudnnCTCLossDescriptor_t ctcLossDesc,
                                                            cudnnDataType_t compType,
                                                            cudnnLossNormalizationMode_t normMode,
                                                            cudnnNanPropagation_t gradMode,
                                                            int maxLabelLength);
#endif

#if GLASSDNN_API_MAJOR >= 9
cudnnStatus_t cudnnSetCTCLossDescriptor_v9(cudnnCTCLossDescriptor_t ctcLossDesc,
                                           cudnnDataType_t compType,
                                           cudnnLossNormalizationMode_t normMode,
                                           cudnnCTCGradMode_t ctcGradMode, int maxLabelLength);
#endif

CUDNN_DEPRECATED cudnnStatus_t cudnnGetCTCLossDescriptor(cudnnCTCLossDescriptor_t ctcLossDesc,
                                                         cudnnDataType_t* compType);

CUDNN_DEPRECATED cudnnStatus_t cudnnGetCTCLossDescriptorEx(cudnnCTCLossDescriptor_t ctcLossDesc,
                                                           cudnnDataType_t* compType,
                                                           cudnnLossNormalizationMode_t* normMode,
                                                           cudnnNanPropagation_t* gradMode);

#if GLASSDNN_API_MAJOR >= 8
CUDNN_DEPRECATED cudnnStatus_t cudnnGetCTCLossDescriptor_v8(cudnnCTCLossDescriptor_t ctcLossDesc,
                                                            cudnnDataType_t* compType,
                                                            cudnnLossNormalizationMode_t* normMode,
                                                            cudnnNanPropagation_t* gradMode,
                                                            int* maxLabelLength);
#endif

#if GLASSDNN_API_MAJOR >= 9
cudnnStatus_t cudnnGetCTCLossDescriptor_v9(cudnnCTCLossDescriptor_t ctcLossDesc,
                                           cudnnDataType_t* compType,
                                           cudnnLossNormalizationMode_t* normMode,
                                           cudnnCTCGradMode_t* ctcGradMode, int* maxLabelLength);
#endif

cudnnStatus_t cudnnDestroyCTCLossDescriptor(cudnnCTCLossDescriptor_t ctcLossDesc);

/* The loss and its gradient. */

cudnnStatus_t cudnnCTCLoss(cudnnHandle_t handle, const cudnnTensorDescriptor_t probsDesc,
                           const void* probs, const int hostLabels[], const int hostLabelLengths[],
                           const int hostInputLengths[], void* costs,
                           const cudnnTensorDescriptor_t gradientsDesc, void* gradients,
                           cudnnCTCLossAlgo_t algo, cudnnCTCLossDescriptor_t ctcLossDesc,
                           void* workspace, size_t workSpaceSizeInBytes);

#if GLASSDNN_API_MAJOR >= 8
cudnnStatus_t cudnnCTCLoss_v8(cudnnHandle_t handle, cudnnCTCLossAlgo_t algo,
                              cudnnCTCLossDescriptor_t ctcLossDesc,
                              const cudnnTensorDescriptor_t probsDesc, const void* probs,
                              const int labels[], const int labelLengths[],
                              const int inputLengths[], void* costs,
                              const cudnnTensorDescriptor_t gradientsDesc, void* gradients,
                              size_t workSpaceSizeInBytes, void* workspace);
#endif

cudnnStatus_t cudnnGetCTCLossWorkspaceSize(cudnnHandle_t handle,
                                           const cudnnTensorDescriptor_t probsDesc,
                                           const cudnnTensorDescriptor_t gradientsDesc,
                                           const int* labels, const int* labelLengths,
                                           const int* inputLengths, cudnnCTCLossAlgo_t algo,
                                           cudnnCTCLossDescriptor_t ctcLossDesc,
                                           size_t* sizeInBytes);

#if GLASSDNN_API_MAJOR >= 8
cudnnStatus_t cudnnGetCTCLossWorkspaceSize_v8(cudnnHandle_t handle, cudnnCTCLossAlgo_t algo,
                                              cudnnCTCLossDescriptor_t ctcLossDesc,
                                              const cudnnTensorDescriptor_t probsDesc,
                                              const cudnnTensorDescriptor_t gradientsDesc,
                                              size_t* sizeInBytes);
#endif

#ifdef __cplusplus
}
#endif

#endif /* GLASSDNN_CTC_LOSS_H_ */
