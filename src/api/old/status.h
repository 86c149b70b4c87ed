// The statuses of cuDNN 8 and 7. It includes no header of the API, whose statuses may be either
// kind.
#pragma once

#include <array>

namespace glassdnn::api::old {

struct OldStatus {
  const char* name;
  int current;  // Its value in cuDNN 9.
};

// In the order of their old values. cuDNN 7 lacks the last.
constexpr auto kStatuses = std::to_array<OldStatus>({
    {"CUDNN_STATUS_SUCCESS", 0},
    {"CUDNN_STATUS_NOT_INITIALIZED", 1001},
    {"CUDNN_STATUS_ALLOC_FAILED", 4003},
    {"CUDNN_STATUS_BAD_PARAM", 2000},
    {"CUDNN_STATUS_INTERNAL_ERROR", 4000},
    {"CUDNN_STATUS_INVALID_VALUE", 2001},
    {"CUDNN_STATUS_ARCH_MISMATCH", 3007},
    {"CUDNN_STATUS_MAPPING_ERROR", 4006},
    {"CUDNN_STATUS_EXECUTION_FAILED", 5000},
    {"CUDNN_STATUS_NOT_SUPPORTED", 3000},
    {"CUDNN_STATUS_LICENSE_ERROR", 1005},
    {"CUDNN_STATUS_RUNTIME_PREREQUISITE_MISSING", 3008},
    {"CUDNN_STATUS_RUNTIME_IN_PROGRESS", 1006},
    {"CUDNN_STATUS_RUNTIME_FP_OVERFLOW", 1007},
    {"CUDNN_STATUS_VERSION_MISMATCH", 1002},
});

// A status that has no old twin becomes its category's.
constexpr int old_status(int current) {
  constexpr int kDeviceAllocationFailed = 4004, kAllocFailed = 2, kInternalError = 4;
  if (current == kDeviceAllocationFailed) return kAllocFailed;
  for (const int wanted : {current, current / 1000 * 1000}) {
    for (int old = 0; old < std::ssize(kStatuses); ++old)
      if (kStatuses[old].current == wanted) return old;
  }
  return kInternalError;
}

}  // namespace glassdnn::api::old
