#include "tests/mock_gpu/mock_gpu.h"

#include <dlfcn.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <string>

namespace glassdnn::mock {

Handle new_handle() {
  static std::atomic<uintptr_t> last = 0x1000;
  return reinterpret_cast<Handle>(last += 16);
}

int skip(std::string_view work) {
  static const bool kLogs = std::getenv("MOCK_GPU_LOG") != nullptr;
  if (kLogs)
    static_cast<void>(std::fprintf(stderr, "mock: skipped %s\n", std::string(work).c_str()));
  return 0;
}

extern "C" {

int cuGetProcAddress_v2(const char* name, void** function, int /*version*/, uint64_t /*flags*/,
                        int* is_missing) {
  static void* const kSelf = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
  *function = dlsym(kSelf, (std::string(name) + "_v2").c_str());
  if (*function == nullptr) *function = dlsym(kSelf, name);
  return give(is_missing, *function == nullptr);
}
MOCK_ALIAS(cudaGetDriverEntryPointByVersion, cuGetProcAddress_v2);

// Errors come only from the real runtime, in calls that the mock lacks.
const char* cudaGetErrorString(int /*error*/) { return "a call that the mock GPU lacks"; }
int cuGetErrorString(int error, const char** text) { return give(text, cudaGetErrorString(error)); }
MOCK_ALIAS(cuGetErrorName, cuGetErrorString);
MOCK_SUCCEEDS(cudaGetLastError);
MOCK_SUCCEEDS(cudaPeekAtLastError);

}  // extern "C"
}  // namespace glassdnn::mock
