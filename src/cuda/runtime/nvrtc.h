// The part of NVRTC's API that we use.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

namespace glassdnn::cuda {

// X(symbol, parameters...)
#define GLASSDNN_NVRTC_FUNCTIONS(X)                                                \
  X(nvrtcVersion, int*, int*)                                                      \
  X(nvrtcGetNumSupportedArchs, int*)                                               \
  X(nvrtcGetSupportedArchs, int*)                                                  \
  X(nvrtcCreateProgram, void**, const char*, const char*, int, const char* const*, \
    const char* const*)                                                            \
  X(nvrtcDestroyProgram, void**)                                                   \
  X(nvrtcCompileProgram, void*, int, const char* const*)                           \
  X(nvrtcGetProgramLogSize, void*, size_t*)                                        \
  X(nvrtcGetProgramLog, void*, char*)                                              \
  X(nvrtcGetCUBINSize, void*, size_t*)                                             \
  X(nvrtcGetCUBIN, void*, char*)                                                   \
  X(nvrtcGetPTXSize, void*, size_t*)                                               \
  X(nvrtcGetPTX, void*, char*)

struct Nvrtc {
#define GLASSDNN_DECLARE(symbol, ...) int (*symbol)(__VA_ARGS__) = nullptr;
  GLASSDNN_NVRTC_FUNCTIONS(GLASSDNN_DECLARE)
#undef GLASSDNN_DECLARE

  std::string version;             // As in "13.0".
  std::vector<int> architectures;  // Ascending.
  bool uses_driver_cache = false;
};

// The first usable NVRTC that has the architecture. Failing that, the first that has an older one,
// whose PTX the GPU can run. 0 takes any. Throws, with the places tried, if there is none.
const Nvrtc& nvrtc(int architecture = 0);

}  // namespace glassdnn::cuda
