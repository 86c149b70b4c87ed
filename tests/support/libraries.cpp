#include "tests/support/libraries.h"

#include <cstdlib>

#include "base/platform.h"
#include "base/shared_library.h"
#include "support/device_memory.h"

namespace glassdnn::tests {
namespace {

// Shards take turns on the GPU. One that spun while it waited would keep a core from compiling.
void sleep_while_waiting() {
  constexpr unsigned kBlockingSync = 4;
  int (*set_flags)(unsigned) = nullptr;
  SharedLibrary(platform::cuda_driver_name()).bind("cuCtxSetFlags", set_flags);
  set_flags(kBlockingSync);
}

}  // namespace

// Handles are never destroyed, because the CUDA driver may have shut down by then.

const runner::Handle& cpu_handle() {
  static const runner::Library kLibrary(GLASSDNN_LIBRARY_PATH);
  static const auto* const kHandle = new runner::Handle(runner::Handle::on_cpu(kLibrary));
  return *kHandle;
}

const runner::Handle* gpu_handle() {
  if (!support::gpu_is_present()) return nullptr;
  support::enter_gpu();
  sleep_while_waiting();
  const char* other = std::getenv("GLASSDNN_TEST_LIBRARY");
  static const runner::Library kLibrary(other != nullptr ? other : GLASSDNN_LIBRARY_PATH);
  static const auto* const kHandle = new runner::Handle(kLibrary);
  return kHandle->on_gpu() ? kHandle : nullptr;
}

}  // namespace glassdnn::tests
