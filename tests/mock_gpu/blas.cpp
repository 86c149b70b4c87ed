// cuBLAS, whose products are all skipped.

#include "tests/mock_gpu/mock_gpu.h"

namespace glassdnn::mock {
extern "C" {

int cublasGetVersion_v2(Handle /*handle*/, int* version) { return give(version, 120900); }
int cublasGetMathMode(Handle /*handle*/, int* mode) { return give(mode, 0); }
MOCK_ALIAS(cublasGetPointerMode_v2, cublasGetMathMode);

int cublasLtMatmulAlgoGetHeuristic(Handle /*handle*/, Handle /*product*/, Handle /*a*/,
                                   Handle /*b*/, Handle /*c*/, Handle /*d*/, Handle /*preference*/,
                                   int /*wanted*/, void* /*results*/, int* found) {
  return give(found, 1);
}

MOCK_CREATES(cublasCreate_v2);
MOCK_CREATES(cublasLtCreate);
MOCK_SUCCEEDS(cublasDestroy_v2);
MOCK_SUCCEEDS(cublasLtDestroy);
MOCK_SUCCEEDS(cublasSetStream_v2);
MOCK_SUCCEEDS(cublasSetMathMode);
MOCK_SUCCEEDS(cublasSetPointerMode_v2);
MOCK_SUCCEEDS(cublasSetWorkspace_v2);
MOCK_SKIPS(cublasLtMatmul);
MOCK_SKIPS(cublasSgemm_v2);
MOCK_SKIPS(cublasSgemmEx);
MOCK_SKIPS(cublasGemmEx);
MOCK_SKIPS(cublasSgemmStridedBatched);
MOCK_SKIPS(cublasGemmStridedBatchedEx);

}  // extern "C"
}  // namespace glassdnn::mock
