// The settings that no engine reads. They stand apart from settings.h, which every engine includes.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace glassdnn {

enum class Check : uint8_t { kOff, kNan };
constexpr std::array<std::string_view, 2> names_of(Check) { return {"off", "nan"}; }

// What NVIDIA's variables ask of the log. They give way to GLASSDNN_LOG and GLASSDNN_LOG_FILE.
struct CudnnLog {
  bool errors = false;      // CUDNN_LOGLEVEL_DBG is 1 or more.
  bool calls = false;       // It is 3 or more.
  std::string destination;  // CUDNN_LOGDEST_DBG: stdout, stderr, or a pattern for a file's name.
};

struct HostSettings {
  Check check = Check::kOff;                     // _CHECK
  std::string profile_directory;                 // _PROFILE_DIR: empty unless calls are timed.
  int64_t cache_limit_bytes = int64_t{1} << 30;  // _CACHE_LIMIT_MIB
  std::string nvrtc_path;                        // _NVRTC_PATH: folders, as in PATH.
  std::string preload_file;                      // _PRELOAD: problem lines.
  CudnnLog cudnn_log;
};

// Reads the environment, and throws on a value that it does not understand.
HostSettings read_host_settings();

// The environment as it was at the first use of any setting.
const HostSettings& host_settings();

// GLASSDNN_REPORT_VERSION, as in 92400. Frameworks ask for the version as they are imported, so
// this neither fixes the other settings nor throws. settings() reports a bad value.
std::optional<int> version_to_report();

}  // namespace glassdnn
