#include "base/platform.h"

#ifdef _WIN32
#include <windows.h>
#else
#include <dlfcn.h>
#include <sched.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>
#endif

#include <algorithm>
#include <array>
#include <climits>
#include <cstdlib>
#include <mutex>
#include <set>
#include <system_error>
#include <thread>

#include "base/format.h"

namespace glassdnn::platform {

#ifdef _WIN32

// getenv has the copy that our C runtime made as it started, without what Python's has set since.
std::string_view variable(const char* name) {
  static auto* const kValues = new std::set<std::string>();
  static std::mutex mutex;
  constexpr size_t kLongest = 32768;
  std::string value(kLongest, '\0');
  value.resize(GetEnvironmentVariableA(name, value.data(), value.size()));
  const std::lock_guard lock(mutex);
  return *kValues->insert(value).first;
}

int64_t process_id() { return GetCurrentProcessId(); }

int64_t thread_id() { return GetCurrentThreadId(); }

int usable_cores() { return std::max(static_cast<int>(std::thread::hardware_concurrency()), 1); }

std::FILE* open_file(const std::string& path, std::string_view mode) {
  return std::fopen(path.c_str(), format("{}bN", mode).c_str());
}

// Access lists are not examined. The default folder is private to its user.
bool others_can_write(const std::string& /*path*/) { return false; }

std::string user_cache_folder() { return std::string(variable("LOCALAPPDATA")); }

void* open_library(const std::string& name, std::string& failure) {
  // folder_of_library gives UTF-8, and variables give the system's code page.
  std::array<wchar_t, 4096> wide{};
  const bool is_utf8 = MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, name.c_str(), -1,
                                           wide.data(), wide.size()) != 0;
  void* library = is_utf8 ? LoadLibraryW(wide.data()) : LoadLibraryA(name.c_str());
  if (library == nullptr) {
    const auto code = static_cast<int>(GetLastError());
    failure = format("{}: {}", name, std::system_category().message(code));
  }
  return library;
}

void* find_symbol(void* library, const char* symbol) {
  return reinterpret_cast<void*>(GetProcAddress(static_cast<HMODULE>(library), symbol));
}

std::string folder_of_library(const void* address) {
  constexpr DWORD kByAddress =
      GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_UNCHANGED_REFCOUNT;
  HMODULE library = nullptr;
  if (GetModuleHandleExA(kByAddress, static_cast<const char*>(address), &library) == 0) return {};
  std::array<wchar_t, 4096> wide{};
  const auto length = static_cast<int>(GetModuleFileNameW(library, wide.data(), wide.size()));
  std::string path(3 * wide.size(), '\0');
  path.resize(WideCharToMultiByte(CP_UTF8, 0, wide.data(), length, path.data(),
                                  static_cast<int>(path.size()), nullptr, nullptr));
  return path.substr(0, path.find_last_of("\\/") + 1);
}

const char* cuda_driver_name() { return "nvcuda.dll"; }

char path_separator() { return ';'; }

std::string nvrtc_name(int major) { return format("nvrtc64_{}0_0.dll", major); }

std::string nvrtc_builtins_name(int major, int minor) {
  return format("nvrtc-builtins64_{}{}.dll", major, minor);
}

std::vector<std::string> toolkit_folders() {
  const std::string_view root = variable("CUDA_PATH");
  if (root.empty()) return {};
  return {format("{}\\bin\\", root), format("{}\\bin\\x64\\", root)};
}

#else

int64_t process_id() { return getpid(); }

// glibc has gettid only from 2.30.
int64_t thread_id() { return syscall(SYS_gettid); }

int usable_cores() {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof(allowed), &allowed) == 0) return CPU_COUNT(&allowed);
  return std::max(static_cast<int>(std::thread::hardware_concurrency()), 1);
}

std::string_view variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

std::FILE* open_file(const std::string& path, std::string_view mode) {
  return std::fopen(path.c_str(), format("{}e", mode).c_str());
}

bool others_can_write(const std::string& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) return false;
  return (status.st_uid != geteuid() && status.st_uid != 0) ||
         (status.st_mode & (S_IWGRP | S_IWOTH)) != 0;
}

std::string user_cache_folder() {
  // The XDG specification says to ignore a relative path.
  if (const auto xdg = variable("XDG_CACHE_HOME"); xdg.starts_with('/')) return std::string(xdg);
  const std::string_view home = variable("HOME");
  return home.empty() ? "" : format("{}/.cache", home);
}

void* open_library(const std::string& name, std::string& failure) {
  void* library = dlopen(name.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) failure = dlerror();
  return library;
}

void* find_symbol(void* library, const char* symbol) { return dlsym(library, symbol); }

std::string folder_of_library(const void* address) {
  Dl_info info{};
  if (dladdr(address, &info) == 0) return {};
  std::array<char, PATH_MAX> real{};
  const std::string path =
      realpath(info.dli_fname, real.data()) != nullptr ? real.data() : info.dli_fname;
  return path.substr(0, path.rfind('/') + 1);
}

const char* cuda_driver_name() { return "libcuda.so.1"; }

char path_separator() { return ':'; }

std::string nvrtc_name(int major) { return format("libnvrtc.so.{}", major); }

std::string nvrtc_builtins_name(int major, int minor) {
  return format("libnvrtc-builtins.so.{}.{}", major, minor);
}

std::vector<std::string> toolkit_folders() {
  std::vector<std::string> folders;
  for (const std::string_view root : {variable("CUDA_HOME"), {"/usr/local/cuda"}}) {
    if (root.empty()) continue;
    for (const char* folder : {"lib64", "lib"}) folders.push_back(format("{}/{}/", root, folder));
  }
  return folders;
}

#endif

}  // namespace glassdnn::platform
