#pragma once

#include <stdexcept>
#include <string>
#include <utility>

#include "base/format.h"

namespace glassdnn {

// The values are those of cudnnStatus_t.
enum class Status {
  kNotInitialized = 1001,
  kBadParam = 2000,
  kInvalidValue = 2001,
  kNullPointer = 2002,
  kMisalignedPointer = 2003,
  kNotFinalized = 2004,
  kOutOfBound = 2005,
  kSizeInsufficient = 2006,
  kShapeMismatch = 2008,
  kDuplicatedEntries = 2009,
  kAttributeType = 2010,
  kCudaGraphMismatch = 2011,
  kDescriptorType = 2012,
  kNotSupported = 3000,
  kUnsupportedGraph = 3001,
  kUnsupportedDataType = 3003,
  kUnsupportedLayout = 3004,
  kIncompatibleDriver = 3005,
  kArchitectureMismatch = 3007,
  kMissingPrerequisite = 3008,
  kUnsupportedCudaGraph = 3013,
  kInternalError = 4000,
  kCompilationFailed = 4001,
  kHostAllocationFailed = 4003,
  kDeviceAllocationFailed = 4004,
  kDriverFailed = 5001,
};

// The one exception that we throw. The C API turns it into a status and the last error string.
class Error : public std::runtime_error {
 public:
  Error(Status status, const std::string& message) : runtime_error(message), status_(status) {}
  Status status() const { return status_; }

 private:
  Status status_;
};

template <class... Args>
[[noreturn]] void fail(Status status, fmt::format_string<Args...> pattern, Args&&... arguments) {
  throw Error(status, glassdnn::format(pattern, std::forward<Args>(arguments)...));
}

}  // namespace glassdnn

// A macro, so that the message's arguments cost nothing unless the check fails.
#define GLASSDNN_REQUIRE(condition, ...) \
  ((condition) ? void() : ::glassdnn::fail(::glassdnn::Status::kBadParam, __VA_ARGS__))
