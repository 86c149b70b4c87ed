#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/data_type.h"

namespace glassdnn {

enum class DeviceKind : uint8_t { kCuda, kCpu };
constexpr std::array<std::string_view, 2> names_of(DeviceKind) { return {"cuda", "cpu"}; }

// Engines by the hardware they need, least first. The CPU device's engines are all general.
enum class Tier : uint8_t { kGeneral, kMma, kHopper };
constexpr std::array<std::string_view, 3> names_of(Tier) { return {"general", "mma", "hopper"}; }

enum class LogLevel : uint8_t { kOff, kCalls, kDeclines };
constexpr std::array<std::string_view, 3> names_of(LogLevel) { return {"0", "1", "2"}; }

// What the GLASSDNN_* environment variables say.
struct Settings {
  std::optional<DeviceKind> device;  // _DEVICE: unset means the GPU, if there is one.
  Tier tier = Tier::kHopper;         // _TIER: the highest tier to use.
  int candidates = 4;                // _CANDIDATES: how many variants each engine may offer.
  int architecture = 0;              // _ARCH: treat the GPU as this older one, as in 75.
  int multiprocessors = 0;           // _MULTIPROCESSORS: plan for no more than this many.
  int threads = 0;                   // _THREADS: to compute or compile; unset is one per core.
  LogLevel log = LogLevel::kOff;     // _LOG
  std::string log_file;              // _LOG_FILE: appended to, instead of standard error.
  std::string cache_directory;       // _CACHE_DIR: empty if there is nowhere to keep kernels.
  std::string nvrtc;                 // _NVRTC: the compiler's shared library.
};

// Reads the environment, and throws on a value that it does not understand.
Settings read_settings();

// The environment as it was at first use.
const Settings& settings();

}  // namespace glassdnn
