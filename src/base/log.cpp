#include "base/log.h"

#include <array>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <ctime>
#include <mutex>
#include <set>

#include "base/format.h"
#include "base/host_settings.h"
#include "base/platform.h"

namespace glassdnn {
namespace {

void write_whole(std::FILE* file, std::string_view text) {
  const std::string line = format("glassdnn: {}\n", text);
  // A log that cannot be written must not fail the call that it describes.
  static_cast<void>(std::fwrite(line.data(), 1, line.size(), file));
  static_cast<void>(std::fflush(file));
}

std::FILE* append_to(const std::string& path, std::string_view variable) {
  if (std::FILE* file = platform::open_file(path, "a")) return file;
  write_whole(stderr, format("cannot open {} {}: {}", variable, path, std::strerror(errno)));
  return stderr;
}

// %i is the process's number, and the other conversions are strftime's.
std::string expand(std::string_view pattern) {
  std::string dated;
  for (size_t index = 0; index < pattern.size(); ++index) {
    const std::string_view piece = pattern.substr(index, pattern[index] == '%' ? 2 : 1);
    dated += piece == "%i" ? std::to_string(platform::process_id()) : std::string(piece);
    index += piece.size() - 1;
  }
  const std::time_t now = std::time(nullptr);
  std::array<char, 4096> path{};
  return {path.data(),
          std::strftime(path.data(), path.size(), dated.c_str(), std::localtime(&now))};
}

std::FILE* open_log() {
  if (!settings().log_file.empty()) return append_to(settings().log_file, "GLASSDNN_LOG_FILE");
  const std::string& destination = host_settings().cudnn_log.destination;
  if (destination.empty() || destination == "stderr") return stderr;
  if (destination == "stdout") return stdout;
  // NVIDIA's library starts the file afresh. Appending then keeps other processes' lines whole.
  const std::string path = expand(destination);
  if (std::FILE* file = platform::open_file(path, "w")) static_cast<void>(std::fclose(file));
  return append_to(path, "CUDNN_LOGDEST_DBG");
}

}  // namespace

bool logging_errors() { return logging(LogLevel::kCalls) || host_settings().cudnn_log.errors; }

void log_line(std::string_view text) {
  static std::FILE* const kFile = open_log();
  write_whole(kFile, text);
}

void tell_once(const std::string& text) {
  static auto* const kTold = new std::set<std::string>();
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  if (kTold->insert(text).second) write_whole(stderr, text);
}

}  // namespace glassdnn
