#include "cuda/runtime/driver.h"

#include <optional>

#include "base/error.h"
#include "base/platform.h"
#include "base/shared_library.h"

namespace glassdnn::cuda {
namespace {

constexpr Result kStubLibrary = 34;
constexpr Result kNoDevice = 100;
constexpr int kOldestDriver = 12000;
constexpr int kFirstWithGreenContexts = 12040;

static_assert(sizeof(LaunchAttribute) == 72 && sizeof(LaunchConfig) == 56);
static_assert(sizeof(PoolProperties) == 88);

const SharedLibrary& library() {
  static const auto* const kLibrary = new SharedLibrary(platform::cuda_driver_name());
  return *kLibrary;
}

std::optional<Driver> open_driver() {
  if (!library().is_open()) return std::nullopt;
  Result (*initialize)(unsigned) = nullptr;
  library().bind("cuInit", initialize);
  const Result result = initialize(0);
  if (result == kNoDevice || result == kStubLibrary) return std::nullopt;
  if (result != 0) {
    fail(Status::kNotInitialized, "the CUDA driver is installed, but cuInit gave error {}", result);
  }

  Driver opened;
  opened.version = driver_version();
  if (opened.version < kOldestDriver) {
    fail(Status::kIncompatibleDriver, "the CUDA driver has version {}; we need {} or later",
         opened.version, kOldestDriver);
  }
#define GLASSDNN_BIND(symbol, ...) library().bind(#symbol, opened.symbol);
  GLASSDNN_DRIVER_FUNCTIONS(GLASSDNN_BIND)
#undef GLASSDNN_BIND
  if (opened.version >= kFirstWithGreenContexts) {
    library().bind("cuCtxGetDevResource", opened.cuCtxGetDevResource);
    library().bind("cuStreamGetGreenCtx", opened.cuStreamGetGreenCtx);
    library().bind("cuCtxFromGreenCtx", opened.cuCtxFromGreenCtx);
  }
  return opened;
}

}  // namespace

const Driver* find_driver() {
  static const std::optional<Driver> kDriver = open_driver();
  return kDriver ? &*kDriver : nullptr;
}

const Driver& driver() {
  if (const Driver* found = find_driver()) return *found;
  fail(Status::kNotInitialized, "there is no GPU to use: {}", why_no_gpu());
}

std::string why_no_gpu() {
  return library().is_open() ? "the CUDA driver sees no GPU"
                             : format("the CUDA driver does not load ({})", library().failure());
}

int driver_version() {
  if (!library().is_open()) return 0;
  Result (*get_version)(int*) = nullptr;
  library().bind("cuDriverGetVersion", get_version);
  int version = 0;
  return get_version(&version) == 0 ? version : 0;
}

void throw_driver_error(Result result, const char* function) {
  const char* text = nullptr;
  driver().cuGetErrorString(result, &text);
  fail(result == kOutOfMemory ? Status::kDeviceAllocationFailed : Status::kDriverFailed,
       "{} gave CUDA error {}: {}", function, result, text == nullptr ? "unknown" : text);
}

int attribute(int device, Attribute which) {
  int value = 0;
  GLASSDNN_CUDA(cuDeviceGetAttribute, &value, static_cast<int>(which), device);
  return value;
}

bool is_capturing(Handle stream) {
  int status = 0;
  GLASSDNN_CUDA(cuStreamIsCapturing, stream, &status);
  return status != 0;
}

void ensure_context(int device) {
  Handle context = nullptr;
  GLASSDNN_CUDA(cuCtxGetCurrent, &context);
  if (context != nullptr) return;
  GLASSDNN_CUDA(cuDevicePrimaryCtxRetain, &context, device);
  GLASSDNN_CUDA(cuCtxSetCurrent, context);
}

}  // namespace glassdnn::cuda
