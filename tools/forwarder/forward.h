// Libraries that have no logic and no state, and forward every call. write_functions.cmake writes
// their functions, and each library defines the two below.
#pragma once

#include <atomic>
#include <type_traits>

namespace glassdnn::forwarder {

// The function that serves `name` in that version, or null.
void* find(int major, const char* name) noexcept;
int status_for_client(int status);

// Finding a function takes the loader's lock, whose holder may be calling us from a constructor. So
// threads do not wait for each other here, as they would for a static's initializer.
class Target {
 public:
  void* get(int major, const char* name) noexcept {
    if (function_ == nullptr) function_ = find(major, name);
    return function_;
  }

 private:
  std::atomic<void*> function_ = nullptr;
};

template <class Result, class... Arguments>
Result forward(void* function, Arguments... arguments) noexcept {
  if constexpr (std::is_enum_v<Result>) {
    constexpr int kNotInitialized = 1;
    if (function == nullptr) return static_cast<Result>(kNotInitialized);
    // The old enumeration cannot hold the status that comes back.
    const int status = reinterpret_cast<int (*)(Arguments...)>(function)(arguments...);
    return static_cast<Result>(status_for_client(status));
  } else if (function != nullptr) {
    return reinterpret_cast<Result (*)(Arguments...)>(function)(arguments...);
  } else if constexpr (std::is_pointer_v<Result>) {
    return "glassdnn's main library is missing";
  } else {
    return 0;
  }
}

}  // namespace glassdnn::forwarder
