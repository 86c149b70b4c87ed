// libglassdnn_unversioned.so is loaded ahead of the others. Its symbol version is no cuDNN's, so it
// gets only references that name no version, which would otherwise all go to cuDNN 9.
//
// TensorFlow for cuDNN 8 and 7 makes such references to stubs of its own, which open the version
// that it needs. A call therefore goes back to the stub, if there is one.

#include <dlfcn.h>
#include <link.h>

#include <array>
#include <climits>
#include <cstring>
#include <string_view>

#include "forwarder/forward.h"

namespace glassdnn::forwarder {
namespace {

// The name of a loaded object, by its place after this one. An earlier object that defines a
// function has wrapped ours, and must not be called again.
struct LaterObject {
  int place;
  bool is_past_ours = false;
  std::array<char, PATH_MAX> name{};

  // The loader holds a lock meanwhile, so this must not open anything.
  static int visit(dl_phdr_info* object, size_t /*size*/, void* data) {
    auto& wanted = *static_cast<LaterObject*>(data);
    if (wanted.is_past_ours && wanted.place-- == 0) {
      std::strncpy(wanted.name.data(), object->dlpi_name, wanted.name.size() - 1);
      return 1;
    }
    wanted.is_past_ours |= std::strstr(object->dlpi_name, GLASSDNN_OWN_NAME) != nullptr;
    return 0;
  }
};

void* stub_in(const char* path, const char* name) {
  const std::string_view file =
      std::string_view(path).substr(std::string_view(path).rfind('/') + 1);
  if (file.starts_with("libcudnn")) return nullptr;
  void* library = dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
  if (library == nullptr) return nullptr;
  // The search covers what the library links, too.
  void* function = dlsym(library, name);
  Dl_info owner{};
  if (dladdr(function, &owner) != 0 && std::strcmp(owner.dli_fname, path) == 0) return function;
  dlclose(library);
  return nullptr;
}

}  // namespace

void* find(int /*major*/, const char* name) noexcept {
  for (int place = 0; std::string_view(name).starts_with("cudnn"); ++place) {
    LaterObject object{place};
    if (dl_iterate_phdr(LaterObject::visit, &object) == 0) break;
    if (void* stub = stub_in(object.name.data(), name)) return stub;
  }
  void* current = dlvsym(RTLD_DEFAULT, name, "libcudnn.so.9");
  return current != nullptr ? current : dlvsym(RTLD_DEFAULT, name, "libcudnn.so.8");
}

int status_for_client(int status) { return status; }

}  // namespace glassdnn::forwarder
