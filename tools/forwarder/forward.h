// libcudnn.so.8 and libcudnn.so.7 have no logic and no state. Each function forwards its call to
// the libcudnn.so.9 beside them, and translates the status. write_functions.cmake writes the
// functions.
#pragma once

#include <type_traits>

#include "api/old/status.h"

namespace glassdnn::forwarder {

// The function that serves `name` in that version. If there is none, it says why on standard error,
// once, and gives null.
void* find(int major, const char* name) noexcept;

template <class Result, class... Arguments>
Result forward(void* function, Arguments... arguments) noexcept {
  if constexpr (std::is_enum_v<Result>) {
    constexpr int kNotInitialized = 1;
    if (function == nullptr) return static_cast<Result>(kNotInitialized);
    // The old enumeration cannot hold the status that comes back.
    const int status = reinterpret_cast<int (*)(Arguments...)>(function)(arguments...);
    return static_cast<Result>(api::old::old_status(status));
  } else if (function != nullptr) {
    return reinterpret_cast<Result (*)(Arguments...)>(function)(arguments...);
  } else if constexpr (std::is_pointer_v<Result>) {
    return "glassdnn's main library is missing";
  } else {
    return 0;
  }
}

}  // namespace glassdnn::forwarder
