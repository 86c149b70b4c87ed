// The calls that are exported so that clients load, but have no implementation.

#include "api/guard.h"

namespace glassdnn::api {
namespace {

constexpr std::string_view kNoFft =
    "glassdnn has no convolution by FFT; cudnnCausalConv1dForward takes up to 256 taps, in the "
    "opposite order";
constexpr std::string_view kNoGnn = "glassdnn has no graph neural network operations";

cudnnStatus_t decline(const char* function, std::string_view cause) noexcept {
  return guard(function, [&] { fail(Status::kNotSupported, "{}", cause); });
}

}  // namespace

extern "C" {

cudnnStatus_t cudnnFFTCausalConv1dForward(cudaStream_t, const void*, const void*, void*, int, int,
                                          int, int, cudnnDataType_t) {
  return decline(__func__, kNoFft);
}

cudnnStatus_t cudnnFFTCausalConv1dBackward(cudaStream_t, const void*, const void*, const void*,
                                           void*, void*, int, int, int, int, cudnnDataType_t) {
  return decline(__func__, kNoFft);
}

cudnnStatus_t cudnnLongFFTCausalConv1dGetBufferSizes(int, int, int, int, cudnnDataType_t, size_t*,
                                                     size_t*) {
  return decline(__func__, kNoFft);
}

cudnnStatus_t cudnnLongFFTCausalConv1dForward(cudaStream_t, const void*, const void*, void*, int,
                                              int, int, int, cudnnDataType_t, void*, size_t, void*,
                                              size_t) {
  return decline(__func__, kNoFft);
}

cudnnStatus_t cudnnLongFFTCausalConv1dBackward(cudaStream_t, const void*, void*, void*, int, int,
                                               int, int, cudnnDataType_t, void*, size_t, void*,
                                               size_t) {
  return decline(__func__, kNoFft);
}

cudnnStatus_t cudnnGnnAggHgBasisPostForward(cudaStream_t, const cudnnGnnCscGraph_t*, const int32_t*,
                                            int, const float*, const float*, float*, int, int, int,
                                            int) {
  return decline(__func__, kNoGnn);
}

cudnnStatus_t cudnnGnnAggHgBasisPostBackward(cudaStream_t, const cudnnGnnCscGraph_t*,
                                             const int32_t*, int, const float*, const float*,
                                             const float*, float*, float*, int, int, int, int) {
  return decline(__func__, kNoGnn);
}

cudnnStatus_t cudnnGnnAggSimpleForward(cudaStream_t, const cudnnGnnCscGraph_t*, const void*,
                                       const void*, const void*, void*, void*, int, int, int,
                                       cudnnDataType_t, cudnnGnnAggOp_t) {
  return decline(__func__, kNoGnn);
}

cudnnStatus_t cudnnGnnAggSimpleBackward(cudaStream_t, const cudnnGnnCscGraph_t*, const void*,
                                        const void*, void*, void*, void*, int, int, int,
                                        cudnnDataType_t, cudnnGnnAggOp_t) {
  return decline(__func__, kNoGnn);
}

cudnnStatus_t cudnnGnnMhaGatForward(cudaStream_t, const cudnnGnnCscGraph_t*, const void*,
                                    const void*, const void*, const void*, const float*, void*,
                                    void*, int, int, const cudnnGnnMhaParams_t*, cudnnDataType_t) {
  return decline(__func__, kNoGnn);
}

cudnnStatus_t cudnnGnnMhaGatBackward(cudaStream_t, const cudnnGnnCscGraph_t*, const void*,
                                     const void*, const void*, const void*, const void*,
                                     const void*, const float*, const float*, void*, void*, void*,
                                     void*, void*, void*, void*, int, int,
                                     const cudnnGnnMhaParams_t*, cudnnDataType_t, cudnnDataType_t,
                                     cudnnDataType_t) {
  return decline(__func__, kNoGnn);
}

cudnnStatus_t cudnnGnnMhaGatV2Forward(cudaStream_t, const cudnnGnnCscGraph_t*, const void*,
                                      const void*, const void*, const void*, const float*, void*,
                                      void*, void*, int, const cudnnGnnMhaParams_t*,
                                      cudnnDataType_t) {
  return decline(__func__, kNoGnn);
}

cudnnStatus_t cudnnGnnMhaGatV2Backward(cudaStream_t, const cudnnGnnCscGraph_t*, const void*,
                                       const void*, const void*, const void*, const void*,
                                       const void*, const void*, const float*, const float*, void*,
                                       void*, void*, void*, void*, void*, void*, int,
                                       const cudnnGnnMhaParams_t*, cudnnDataType_t,
                                       cudnnDataType_t) {
  return decline(__func__, kNoGnn);
}

cudnnStatus_t cudnnGnnMhaSimpleForward(cudaStream_t, const cudnnGnnCscGraph_t*, const void*,
                                       const void*, const void*, const void*, const float*,
                                       const float*, const float*, void*, void*, int, int,
                                       const cudnnGnnMhaParams_t*, cudnnDataType_t) {
  return decline(__func__, kNoGnn);
}

cudnnStatus_t cudnnGnnMhaSimpleBackward(cudaStream_t, const cudnnGnnCscGraph_t*, const void*,
                                        const void*, const void*, const void*, const void*,
                                        const float*, const void*, const float*, const float*,
                                        void*, void*, void*, void*, void*, void*, void*, void*, int,
                                        int, const cudnnGnnMhaParams_t*, cudnnDataType_t,
                                        cudnnDataType_t) {
  return decline(__func__, kNoGnn);
}

}  // extern "C"
}  // namespace glassdnn::api
