// All that differs between Linux and Windows.
#pragma once

#include <cstdint>
#include <cstdio>
#include <string>
#include <string_view>
#include <vector>

namespace glassdnn::platform {

int64_t process_id();
int64_t thread_id();
// Those that this process may run on. At least 1.
int usable_cores();

// An unset variable is empty.
std::string_view variable(const char* name);

// As fopen, in binary, and not inherited by the programs that this process starts.
std::FILE* open_file(const std::string& path, std::string_view mode);
// Whether a user other than this one and the administrator can change a file, or a folder's
// entries.
bool others_can_write(const std::string& path);
// Where this user's programs keep their caches, or empty.
std::string user_cache_folder();

// Returns null, and says why in `failure`, if it does not open.
void* open_library(const std::string& name, std::string& failure);
void* find_symbol(void* library, const char* symbol);
// Of the library that holds `address`, past any links, and with a separator at its end. Empty if
// there is none.
std::string folder_of_library(const void* address);

// Between the folders of a variable such as PATH.
char path_separator();

const char* cuda_driver_name();
std::string nvrtc_name(int major);
std::string nvrtc_builtins_name(int major, int minor);
// Where a CUDA toolkit may have its libraries, each with a separator at its end.
std::vector<std::string> toolkit_folders();

}  // namespace glassdnn::platform
