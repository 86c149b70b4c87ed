// libglassdnn_unversioned.so is loaded ahead of the others. Its symbol version is no cuDNN's, so it
// gets only references that name no version, which would otherwise all go to cuDNN 9.
//
// TensorFlow for cuDNN 8 and 7 makes such references to stubs of its own, which open the version
// that it needs, and so get ours. Its calls therefore go back to those stubs. Another library's
// definitions may be NVIDIA's own code, which must not get our handles.

#include <dlfcn.h>

#include <initializer_list>

#include "forwarder/forward.h"

namespace glassdnn::forwarder {

void* find(int /*major*/, const char* name) noexcept {
  for (const char* soname : {"libtensorflow_framework.so.2", "libtensorflow_framework.so.1"}) {
    void* tensorflow = dlopen(soname, RTLD_LAZY | RTLD_NOLOAD);
    if (void* stub = tensorflow != nullptr ? dlsym(tensorflow, name) : nullptr) return stub;
  }
  void* current = dlvsym(RTLD_DEFAULT, name, "libcudnn.so.9");
  return current != nullptr ? current : dlvsym(RTLD_DEFAULT, name, "libcudnn.so.8");
}

int status_for_client(int status) { return status; }

}  // namespace glassdnn::forwarder
