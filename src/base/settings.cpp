#include "base/settings.h"

#include <cstdlib>

#include "base/error.h"
#include "base/host_settings.h"
#include "base/log.h"
#include "base/platform.h"
#include "base/text.h"

namespace glassdnn {
namespace {

using platform::variable;

// An empty variable counts as unset.
template <class Field, class Parse>
void read(const char* name, Field& field, Parse parse) {
  const std::string_view text = variable(name);
  try {
    if (!text.empty()) field = parse(text);
  } catch (const Error& error) {
    fail(error.status(), "environment variable {}: {}", name, error.what());
  }
}

template <int kLeast>
int parse_small_count(std::string_view text) {
  constexpr int kLimit = 4096;
  const int64_t count = parse_integer(text);
  GLASSDNN_REQUIRE(count >= kLeast && count <= kLimit, "{} is not between {} and {}", count, kLeast,
                   kLimit);
  return static_cast<int>(count);
}

int64_t parse_mebibytes(std::string_view text) {
  constexpr int64_t kLimit = int64_t{1} << 30;
  const int64_t count = parse_integer(text);
  GLASSDNN_REQUIRE(count > 0 && count <= kLimit, "{} is not between 1 and {}", count, kLimit);
  return count << 20;
}

// From 9.24.0, 9.24 or 92400.
int parse_version(std::string_view text) {
  const auto parts = split(text, '.');
  int64_t version = parts.size() == 1 ? parse_integer(text) : 0;
  if (parts[0] == "9" && (parts.size() == 2 || parts.size() == 3)) {
    const int64_t minor = parse_integer(parts[1]);
    const int64_t patch = parts.size() == 3 ? parse_integer(parts[2]) : 0;
    if (minor >= 0 && minor < 100 && patch >= 0 && patch < 100) {
      version = 90000 + 100 * minor + patch;
    }
  }
  GLASSDNN_REQUIRE(version / 10000 == 9, "'{}' is not a version of cuDNN 9, such as 9.24.0", text);
  return static_cast<int>(version);
}

std::optional<int> read_version() {
  std::optional<int> version;
  read("GLASSDNN_REPORT_VERSION", version, parse_version);
  return version;
}

std::string cache_directory() {
  if (const auto own = variable("GLASSDNN_CACHE_DIR"); !own.empty()) return std::string(own);
  const std::string caches = platform::user_cache_folder();
  return caches.empty() ? "" : format("{}/glassdnn", caches);
}

// As in NVIDIA's library, no value is an error: what is not a number counts as 0.
long cudnn_number(const char* name) {
  return std::strtol(std::string(variable(name)).c_str(), nullptr, 10);
}

long cudnn_log_level() {
  if (!variable("CUDNN_LOGLEVEL_DBG").empty()) return cudnn_number("CUDNN_LOGLEVEL_DBG");
  // The deprecated switches.
  if (cudnn_number("CUDNN_LOGINFO_DBG") > 0) return 3;
  return cudnn_number("CUDNN_LOGWARN_DBG") > 0 || cudnn_number("CUDNN_LOGERR_DBG") > 0 ? 1 : 0;
}

CudnnLog read_cudnn_log() {
  const std::string_view destination = variable("CUDNN_LOGDEST_DBG");
  const bool has_own = !variable("GLASSDNN_LOG").empty() || !variable("GLASSDNN_LOG_FILE").empty();
  const long level = cudnn_log_level();
  if (has_own || level <= 0 || destination == "NULL") return {};
  return {.errors = true, .calls = level >= 3, .destination = std::string(destination)};
}

struct Environment {
  Settings engines = read_settings();
  HostSettings host = read_host_settings();
};

const Environment* read_environment() {
  try {
    read_version();
    return new Environment;
  } catch (const Error& error) {
    // Frameworks show only the status, and the log is itself a setting.
    tell_once(error.what());
    throw;
  }
}

const Environment& environment() {
  // Never destroyed: clients call us from their own static destructors.
  static const Environment* const kEnvironment = read_environment();
  return *kEnvironment;
}

}  // namespace

Settings read_settings() {
  Settings result;
  read("GLASSDNN_DEVICE", result.device, parse_enum<DeviceKind>);
  read("GLASSDNN_TIER", result.tier, parse_enum<Tier>);
  read("GLASSDNN_CANDIDATES", result.candidates, parse_small_count<1>);
  read("GLASSDNN_ARCH", result.architecture, parse_small_count<1>);
  // Hopper's engines need room for a cluster of two blocks.
  read("GLASSDNN_MULTIPROCESSORS", result.multiprocessors, parse_small_count<2>);
  read("GLASSDNN_THREADS", result.threads, parse_small_count<1>);
  if (read_cudnn_log().calls) result.log = LogLevel::kCalls;
  read("GLASSDNN_LOG", result.log, parse_enum<LogLevel>);
  result.log_file = variable("GLASSDNN_LOG_FILE");
  result.nvrtc = variable("GLASSDNN_NVRTC");
  result.cache_directory = cache_directory();
  return result;
}

HostSettings read_host_settings() {
  HostSettings result;
  read("GLASSDNN_CHECK", result.check, parse_enum<Check>);
  read("GLASSDNN_CACHE_LIMIT_MIB", result.cache_limit_bytes, parse_mebibytes);
  result.profile_directory = variable("GLASSDNN_PROFILE_DIR");
  result.nvrtc_path = variable("GLASSDNN_NVRTC_PATH");
  result.preload_file = variable("GLASSDNN_PRELOAD");
  result.cudnn_log = read_cudnn_log();
  return result;
}

const Settings& settings() { return environment().engines; }

const HostSettings& host_settings() { return environment().host; }

std::optional<int> version_to_report() {
  static const std::optional<int> kVersion = []() -> std::optional<int> {
    try {
      return read_version();
    } catch (const Error&) {
      return std::nullopt;
    }
  }();
  return kVersion;
}

}  // namespace glassdnn
