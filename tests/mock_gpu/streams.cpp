// Streams and events. Work is done when its call returns, even in a capture, which records nothing.

#include "tests/mock_gpu/mock_gpu.h"

namespace glassdnn::mock {
extern "C" {

MOCK_CREATES(cuStreamCreate);
MOCK_CREATES(cuStreamCreateWithPriority);
MOCK_CREATES(cudaStreamCreate);
MOCK_CREATES(cudaStreamCreateWithFlags);
MOCK_CREATES(cudaStreamCreateWithPriority);
MOCK_SUCCEEDS(cuStreamDestroy_v2);
MOCK_SUCCEEDS(cuStreamQuery);
MOCK_SUCCEEDS(cuStreamSynchronize);
MOCK_SUCCEEDS(cuStreamWaitEvent);
MOCK_SUCCEEDS(cuCtxSynchronize);
MOCK_SUCCEEDS(cudaStreamDestroy);
MOCK_SUCCEEDS(cudaStreamQuery);
MOCK_SUCCEEDS(cudaStreamSynchronize);
MOCK_SUCCEEDS(cudaStreamWaitEvent);
MOCK_SUCCEEDS(cudaDeviceSynchronize);

int cuCtxGetStreamPriorityRange(int* least, int* greatest) {
  return give(least, 0) | give(greatest, -3);
}
MOCK_ALIAS(cudaDeviceGetStreamPriorityRange, cuCtxGetStreamPriorityRange);

int cuLaunchHostFunc(Handle /*stream*/, void (*function)(void*), void* data) {
  function(data);
  return 0;
}
MOCK_ALIAS(cudaLaunchHostFunc, cuLaunchHostFunc);

int cuStreamGetId(Handle stream, uintptr_t* id) {
  return give(id, reinterpret_cast<uintptr_t>(stream));
}

int cuStreamIsCapturing(Handle /*stream*/, int* status) { return give(status, 0); }
MOCK_ALIAS(cudaStreamIsCapturing, cuStreamIsCapturing);
MOCK_ALIAS(cudaStreamGetCaptureInfo, cuStreamIsCapturing);

int cudaStreamEndCapture(Handle /*stream*/, Handle* graph) { return give(graph, new_handle()); }
MOCK_SUCCEEDS(cudaStreamBeginCapture);
MOCK_SUCCEEDS(cudaGraphDestroy);
MOCK_SUCCEEDS(cuThreadExchangeStreamCaptureMode);
MOCK_SUCCEEDS(cudaThreadExchangeStreamCaptureMode);

MOCK_CREATES(cuEventCreate);
MOCK_CREATES(cudaEventCreate);
MOCK_CREATES(cudaEventCreateWithFlags);
MOCK_SUCCEEDS(cuEventDestroy_v2);
MOCK_SUCCEEDS(cuEventQuery);
MOCK_SUCCEEDS(cuEventRecord);
MOCK_SUCCEEDS(cuEventSynchronize);
MOCK_SUCCEEDS(cudaEventDestroy);
MOCK_SUCCEEDS(cudaEventQuery);
MOCK_SUCCEEDS(cudaEventRecord);
MOCK_SUCCEEDS(cudaEventRecordWithFlags);
MOCK_SUCCEEDS(cudaEventSynchronize);
MOCK_GIVES(cuEventElapsedTime, 1.0F);
MOCK_ALIAS(cuEventElapsedTime_v2, cuEventElapsedTime);
MOCK_ALIAS(cudaEventElapsedTime, cuEventElapsedTime);

}  // extern "C"
}  // namespace glassdnn::mock
