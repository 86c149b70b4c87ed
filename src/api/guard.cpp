// Failures: their status, the thread's last error and the client's callback. All state here is
// trivially destructible, because clients call us from their own static destructors.

#include "api/guard.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>
#include <mutex>

#include "api/arguments.h"
#include "base/log.h"
#include "base/platform.h"

namespace glassdnn::api {
namespace {

using Message = std::array<char, 2048>;

thread_local Message last_error{};

struct Callback {
  unsigned mask = 0;
  void* user_data = nullptr;
  cudnnCallback_t function = nullptr;  // Null means the log.
};

std::mutex callback_mutex;
Callback callback;

Callback current_callback() {
  const std::lock_guard lock(callback_mutex);
  return callback;
}

cudnnDebug_t debug_record(cudnnStatus_t status) {
  using namespace std::chrono_literals;
  const auto now = std::chrono::system_clock::now().time_since_epoch();
  cudnnDebug_t record{};
  record.cudnn_version = CUDNN_VERSION;
  record.cudnnStatus = status;
  record.time_sec = static_cast<unsigned>(now / 1s);
  record.time_usec = static_cast<unsigned>(now % 1s / 1us);
  record.pid = static_cast<unsigned long long>(platform::process_id());
  record.tid = static_cast<unsigned long long>(platform::thread_id());
  return record;
}

void announce(cudnnStatus_t status, const Message& message) {
  const Callback listener = current_callback();
  const bool wanted = (listener.mask & CUDNN_SEV_ERROR_EN) != 0;
  if (wanted && listener.function != nullptr) {
    const cudnnDebug_t record = debug_record(status);
    listener.function(CUDNN_SEV_ERROR, listener.user_data, &record, message.data());
  }
  if ((wanted && listener.function == nullptr) || logging_errors()) {
    log_line(format("{} | {}", message.data(), cudnnGetErrorString(status)));
  }
}

cudnnStatus_t report(const char* function, Status cause, const char* text) noexcept {
  const auto status = static_cast<cudnnStatus_t>(cause);
  // A callback's message ends with two null characters.
  Message message{};
  static_cast<void>(std::snprintf(message.data(), message.size() - 1, "%s: %s", function, text));
  try {
    announce(status, message);
  } catch (...) {
    // Memory or the settings are at fault, which the status says even without a log.
  }
  last_error = message;
  return status;
}

}  // namespace

cudnnStatus_t report_exception(const char* function) noexcept {
  try {
    throw;
  } catch (const Error& error) {
    return report(function, error.status(), error.what());
  } catch (const std::bad_alloc&) {
    return report(function, Status::kHostAllocationFailed, "out of host memory");
  } catch (const std::exception& error) {
    return report(function, Status::kInternalError, error.what());
  } catch (...) {
    return report(function, Status::kInternalError, "unknown exception");
  }
}

extern "C" {

void cudnnGetLastErrorString(char* message, size_t max_size) {
  if (message == nullptr || max_size == 0) return;
  static_cast<void>(
      std::snprintf(message, std::min(max_size, last_error.size()), "%s", last_error.data()));
  last_error[0] = '\0';
}

cudnnStatus_t cudnnSetCallback(unsigned mask, void* udata, cudnnCallback_t fptr) {
  return guard(__func__, [&] {
    const std::lock_guard lock(callback_mutex);
    callback = {mask, udata, fptr};
  });
}

cudnnStatus_t cudnnGetCallback(unsigned* mask, void** udata, cudnnCallback_t* fptr) {
  return guard(__func__, [&] {
    non_null("mask", mask);
    non_null("udata", udata);
    non_null("fptr", fptr);
    const Callback listener = current_callback();
    *mask = listener.mask;
    *udata = listener.user_data;
    *fptr = listener.function;
  });
}

}  // extern "C"
}  // namespace glassdnn::api
