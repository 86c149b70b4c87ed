// A pretend H100 for unmodified clients: one preloaded library with the parts of CUDA's runtime,
// driver, cuBLAS and NVML that they need. Its memory is the host's and its streams finish at once,
// so glassdnn's CPU device can serve their cuDNN calls. Their own kernels are skipped, but three.
//
// Every entry point returns an int, and declares only the leading parameters that it reads.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <type_traits>

namespace glassdnn::mock {

// Streams, events, modules and the like, none of which has any state.
using Handle = const void*;
Handle new_handle();

// Stores a result if the caller wants it, and succeeds.
template <class Target, class Value>
int give(Target* target, const Value& value) {
  if (target != nullptr) *target = value;
  return 0;
}

// Succeeds in place of work on the GPU. With MOCK_GPU_LOG set, says so on standard error.
int skip(std::string_view work);

}  // namespace glassdnn::mock

#define MOCK_SUCCEEDS(name) \
  int name() { return 0; }
#define MOCK_SKIPS(name) \
  int name() { return skip(#name); }
// The first parameter receives the value.
#define MOCK_GIVES(name, value) \
  int name(std::decay_t<decltype(value)>* result) { return give(result, value); }
#define MOCK_CREATES(name) MOCK_GIVES(name, new_handle())
// Another name for a function of the same file. Many of the driver's and the runtime's are alike.
#define MOCK_ALIAS(name, original) [[gnu::alias(#original)]] decltype(original) name
