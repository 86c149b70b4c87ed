/* Depthwise causal convolutions of sequences. These calls take a stream in the place of a handle,
 * and their tensors are dense. */

#ifndef CUDNN_SUBQUADRATIC_OPS_H_
#define CUDNN_SUBQUADRATIC_OPS_H_

#include "cudnn_ops.h"

#ifdef __cplusplus
extern "C" {
#endif

cudnnStatus_t cudnnSubquadraticOpsVersionCheck(void);

typedef enum {
  CUDNN_CAUSAL_CONV1D_ACTIVATION_IDENTITY = 0,
  CUDNN_CAUSAL_CONV1D_ACTIVATION_SILU = 1,
} cudnnCausalConv1dActivation_t;

/* x is [batch][dim][seqLen] and weight is [dim][kernelSize], whose last tap meets the present.
 * Backward calls overwrite dx and add to the other gradients. Those have dwDataType: DOUBLE for
 * DOUBLE data, and otherwise FLOAT. */

cudnnStatus_t cudnnCausalConv1dForward(cudaStream_t stream, const void* x, const void* weight,
                                       const void* bias, void* y, int batch, int dim, int seqLen,
                                       int kernelSize, cudnnDataType_t dataType,
                                       cudnnCausalConv1dActivation_t activation);

cudnnStatus_t cudnnCausalConv1dBackward(cudaStream_t stream, const void* x, const void* weight,
                                        const void* bias, const void* dy, void* dx, void* dweight,
                                        void* dbias, int batch, int dim, int seqLen, int kernelSize,
                                        cudnnDataType_t dataType, cudnnDataType_t dwDataType,
                                        cudnnCausalConv1dActivation_t activation);

/* The same with channels last: x is [batch][seqLen][dim] and weight is [kernelSize][dim]. */

cudnnStatus_t cudnnCausalConv1dNwhForward(cudaStream_t stream, const void* x, const void* weight,
                                          const void* bias, void* y, int batch, int dim, int seqLen,
                                          int kernelSize, cudnnDataType_t dataType,
                                          cudnnCausalConv1dActivation_t activation);

cudnnStatus_t cudnnCausalConv1dNwhBackward(cudaStream_t stream, const void* x, const void* weight,
                                           const void* bias, const void* dy, void* dx,
                                           void* dweight, void* dbias, int batch, int dim,
                                           int seqLen, int kernelSize, cudnnDataType_t dataType,
                                           cudnnDataType_t dwDataType,
                                           cudnnCausalConv1dActivation_t activation);

/* Hyena's gated block. x is [batch][dim][3][seqLen], and weightsProj filters it to p0, p1 and p2.
 * With v = p1 * p2, y is v filtered by weightsMixer, plus skipBias * v. yGated is p0 * y, and dy is
 * its gradient. */

cudnnStatus_t cudnnB2BCausalConv1dForward(cudaStream_t stream, const void* x,
                                          const void* weightsProj, const void* weightsMixer,
                                          const void* skipBias, void* y, void* yGated, int batch,
                                          int dim, int seqLen, int kernelSizeProj,
                                          int kernelSizeMixer, cudnnDataType_t dataType);

cudnnStatus_t cudnnB2BCausalConv1dBackward(cudaStream_t stream, const void* x,
                                           const void* weightsProj, const void* weightsMixer,
                                           const void* skipBias, const void* y, const void* dy,
                                           void* dx, void* dweightsProj, void* dweightsMixer,
                                           void* dskipBias, int batch, int dim, int seqLen,
                                           int kernelSizeProj, int kernelSizeMixer,
                                           cudnnDataType_t dataType, cudnnDataType_t dwDataType);

/* Convolutions by FFT, which glassdnn declines. */

cudnnStatus_t cudnnFFTCausalConv1dForward(cudaStream_t stream, const void* x, const void* weight,
                                          void* y, int batch, int dim, int seqLen, int kernelSize,
                                          cudnnDataType_t dataType);

cudnnStatus_t cudnnFFTCausalConv1dBackward(cudaStream_t stream, const void* x, const void* weight,
                                           const void* dy, void* dx, void* dweight, int batch,
                                           int dim, int seqLen, int kernelSize,
                                           cudnnDataType_t dataType);

cudnnStatus_t cudnnLongFFTCausalConv1dGetBufferSizes(int batch, int dim, int seqLen, int kernelSize,
                                                     cudnnDataType_t dataType,
                                                     size_t* workspaceSizeInBytes,
                                                     size_t* reserveSpaceSizeInBytes);

cudnnStatus_t cudnnLongFFTCausalConv1dForward(cudaStream_t stream, const void* x,
                                              const void* weight, void* y, int batch, int dim,
                                              int seqLen, int kernelSize, cudnnDataType_t dataType,
                                              void* workspace, size_t workspaceSizeInBytes,
                                              void* reserveSpace, size_t reserveSpaceSizeInBytes);

cudnnStatus_t cudnnLongFFTCausalConv1dBackward(cudaStream_t stream, const void* dy, void* dx,
                                               void* dweight, int batch, int dim, int seqLen,
                                               int kernelSize, cudnnDataType_t dataType,
                                               void* workspace, size_t workspaceSizeInBytes,
                                               void* reserveSpace, size_t reserveSpaceSizeInBytes);

#ifdef __cplusplus
}
#endif

#endif /* CUDNN_SUBQUADRATIC_OPS_H_ */
