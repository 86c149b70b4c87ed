#include "api/arguments.h"
#include "api/guard.h"
#include "base/host_settings.h"
#include "glassdnn.h"

namespace glassdnn::api {
extern "C" {

const char* glassdnnGetVersion() { return GLASSDNN_VERSION; }

size_t glassdnnGetApiVersion() { return CUDNN_VERSION; }

size_t cudnnGetVersion() { return version_to_report().value_or(CUDNN_VERSION); }

size_t cudnnGetMaxDeviceVersion() { return CUDNN_MAX_DEVICE_VERSION; }

// No CUDA runtime is built in. This is the oldest CUDA that the library serves.
size_t cudnnGetCudartVersion() { return 12000; }

cudnnStatus_t cudnnGetProperty(libraryPropertyType type, int* value) {
  return guard(__func__, [&] {
    const int version = static_cast<int>(cudnnGetVersion());
    const std::array parts{version / 10000, version / 100 % 100, version % 100};
    deref("value", value) = parts[checked_enum("type", type, PATCH_LEVEL)];
  });
}

// The library is one file, so its parts cannot differ in version.
cudnnStatus_t cudnnGraphVersionCheck() { return CUDNN_STATUS_SUCCESS; }
cudnnStatus_t cudnnOpsVersionCheck() { return CUDNN_STATUS_SUCCESS; }
cudnnStatus_t cudnnCnnVersionCheck() { return CUDNN_STATUS_SUCCESS; }
cudnnStatus_t cudnnAdvVersionCheck() { return CUDNN_STATUS_SUCCESS; }
cudnnStatus_t cudnnSubquadraticOpsVersionCheck() { return CUDNN_STATUS_SUCCESS; }

}  // extern "C"
}  // namespace glassdnn::api
