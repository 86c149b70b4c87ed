// libcudnn.so.8 and libcudnn.so.7 forward to the libcudnn.so.9 beside them.

#include <atomic>
#include <cstdio>
#include <exception>

#include "api/old/status.h"
#include "base/error.h"
#include "base/platform.h"
#include "base/shared_library.h"
#include "forwarder/forward.h"

namespace glassdnn::forwarder {
namespace {

// Never destroyed: clients call us from their own static destructors.
const std::string& own_folder() {
  static const auto* const kFolder =
      new std::string(platform::folder_of_library(reinterpret_cast<void*>(own_folder)));
  return *kFolder;
}

// The loader may know us by a relative path, and the program may change its directory.
[[maybe_unused]] const std::string& folder_at_start = own_folder();

}  // namespace

void* find(int major, const char* name) noexcept {
  try {
    // By its path, since its name alone may find NVIDIA's.
    const SharedLibrary library(own_folder() + GLASSDNN_MAIN_LIBRARY);
    if (!library.is_open()) fail(Status::kNotInitialized, "{}", library.failure());
    void* (*find_old)(int, const char*) = nullptr;
    library.bind("glassdnnFindOldFunction", find_old);
    void* function = find_old(major, name);
    if (function == nullptr) library.bind(name, function);
    return function;
  } catch (const std::exception& error) {
    static std::atomic_flag told;
    if (!told.test_and_set()) {
      static_cast<void>(std::fprintf(
          stderr, "glassdnn: cuDNN %d needs the %s of the same release in its folder: %s\n", major,
          GLASSDNN_MAIN_LIBRARY, error.what()));
    }
    return nullptr;
  }
}

int status_for_client(int status) { return api::old::old_status(status); }

}  // namespace glassdnn::forwarder
