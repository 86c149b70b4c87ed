// The dlopen that `glassdnn run` preloads. It answers a request for any file of cuDNN with the
// glassdnn of that version that is loaded, because preloading does not reach functions looked up
// through a handle.
//
// It is in every process of the run, and may be called before constructors have run. It therefore
// needs nothing but the C library.

#include <alloca.h>
#include <dlfcn.h>
#include <link.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string_view>

namespace {

void* next_dlopen(const char* name, int flags) noexcept {
  return reinterpret_cast<decltype(&dlopen)>(dlsym(RTLD_NEXT, "dlopen"))(name, flags);
}

// The major version in a file's name, or 0. Parts have it too, and so does a copy that a wheel has
// renamed, as in libcudnn-1a2b.so.9.1.0.
int major_in(const char* file) {
  const char* version = std::strstr(file, ".so.");
  if (!std::string_view(file).starts_with("libcudnn") || version == nullptr) return 0;
  return static_cast<int>(std::strtol(version + 4, nullptr, 10));
}

// The path of the loaded glassdnn that has that version, or null.
const char* glassdnn_for(int major) {
  std::array<char, 32> version{};
  static_cast<void>(std::snprintf(version.data(), version.size(), "libcudnn.so.%d", major));
  Dl_info found{};
  const void* function = dlvsym(RTLD_DEFAULT, "glassdnnGetVersion", version.data());
  return dladdr(function, &found) != 0 ? found.dli_fname : nullptr;
}

// A bare name is first sought in the caller's own search path, which holds its RPATH.
void* open_as(const void* caller, const char* name, int flags) {
  Dl_info info{};
  void* object = nullptr;
  Dl_serinfo size{};
  if (std::strchr(name, '/') != nullptr || dladdr1(caller, &info, &object, RTLD_DL_LINKMAP) == 0 ||
      dlinfo(object, RTLD_DI_SERINFOSIZE, &size) != 0) {
    return next_dlopen(name, flags);
  }
  auto* search = static_cast<Dl_serinfo*>(alloca(size.dls_size));
  *search = size;
  dlinfo(object, RTLD_DI_SERINFO, search);
  const Dl_serpath* folders = search->dls_serpath;
  for (unsigned index = 0; index < search->dls_cnt; ++index) {
    std::array<char, PATH_MAX> path{};
    static_cast<void>(
        std::snprintf(path.data(), path.size(), "%s/%s", folders[index].dls_name, name));
    if (void* library = next_dlopen(path.data(), flags)) return library;
  }
  return next_dlopen(name, flags);
}

const char* soname_of(void* library) {
  link_map* object = nullptr;
  dlinfo(library, RTLD_DI_LINKMAP, static_cast<void*>(&object));
  ElfW(Addr) strings = 0;
  ElfW(Addr) offset = 0;  // The table starts with an empty string.
  for (const auto* entry = object->l_ld; entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag == DT_STRTAB) strings = entry->d_un.d_ptr;
    if (entry->d_tag == DT_SONAME) offset = entry->d_un.d_val;
  }
  return reinterpret_cast<const char*>(strings + offset);  // NOLINT(performance-no-int-to-ptr)
}

void tell_of_miss(const char* name, const char* soname) {
  static std::atomic_flag told;
  if (told.test_and_set()) return;
  dprintf(STDERR_FILENO,
          "glassdnn: this program opens %s, which is %s. glassdnn does not stand in for that "
          "version, so those calls go to that library.\n",
          name, soname);
}

// A name such as libcudnn.so does not give the version, but the file does.
int major_of_file(const void* caller, const char* name, const char* file, int flags) {
  constexpr int kCurrent = 9;
  void* library = open_as(caller, name, RTLD_LAZY | (flags & RTLD_NOLOAD));
  if (library == nullptr) return std::strcmp(file, "libcudnn.so") == 0 ? kCurrent : 0;
  const char* soname = soname_of(library);
  const int major = major_in(soname);
  if (glassdnn_for(major) == nullptr && std::string_view(soname).starts_with("libcudnn.so."))
    tell_of_miss(name, soname);
  dlclose(library);
  return major;
}

// Not inlined, since a function that lends out its locals cannot end in a tail call.
[[gnu::noinline]] const char* redirect(const void* caller, const char* name, int flags) {
  if (name == nullptr) return name;
  const char* slash = std::strrchr(name, '/');
  const char* file = slash == nullptr ? name : slash + 1;
  if (!std::string_view(file).starts_with("libcudnn")) return name;
  if (dlsym(RTLD_DEFAULT, "glassdnnGetVersion") == nullptr) return name;
  const char* glassdnn = glassdnn_for(major_in(file));
  if (glassdnn == nullptr) glassdnn = glassdnn_for(major_of_file(caller, name, file, flags));
  if (glassdnn == nullptr) return name;
  // A client may open a part so that a library which links it can load. We have only one soname.
  if (slash != nullptr && std::string_view(file).starts_with("libcudnn_")) {
    next_dlopen(name, RTLD_LAZY | (flags & RTLD_NOLOAD));
  }
  return glassdnn;
}

}  // namespace

// The C library finds the caller's RPATH and $ORIGIN by the return address, which a tail call
// keeps. NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" [[gnu::visibility("default")]] void* dlopen(const char* name, int flags) noexcept {
  return next_dlopen(redirect(__builtin_return_address(0), name, flags), flags);
}
