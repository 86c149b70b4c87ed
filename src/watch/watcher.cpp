#include "base/host_settings.h"
#include "base/log.h"
#include "cuda/runtime/driver.h"
#include "plan/watch.h"
#include "problem/problem.h"
#include "watch/nan_check.h"
#include "watch/profile.h"

namespace glassdnn {
namespace {

// Such a call does not run now, so there is nothing to time or to look at.
bool is_captured(const Device& device, void* stream) {
  int status = 0;
  if (device.description().kind == DeviceKind::kCuda) {
    GLASSDNN_CUDA(cuStreamIsCapturing, stream, &status);
  }
  return status != 0;
}

// Logs, times and checks the calls of one plan, as the settings ask.
class Watcher {
 public:
  Watcher(const Problem& problem, const Candidate& candidate, Device& device);
  void operator()(std::string_view caller, const Launcher& launcher,
                  const Arguments& arguments) const;

 private:
  Device* device_;
  std::string text_;  // PROBLEM | PLAN
  ProfileRow* row_ = nullptr;
  std::shared_ptr<NanCheck> check_;
};

Watcher::Watcher(const Problem& problem, const Candidate& candidate, Device& device)
    : device_(&device),
      text_(format("{} | engine={} variant={} workspace={}", to_string(problem),
                   candidate.engine->name(), candidate.variant.number,
                   candidate.workspace_bytes())) {
  if (!host_settings().profile_directory.empty()) row_ = &ProfileRow::of(text_, device);
  if (host_settings().check == Check::kNan) check_ = std::make_shared<NanCheck>(problem, device);
}

void Watcher::operator()(std::string_view caller, const Launcher& launcher,
                         const Arguments& arguments) const {
  if (logging(LogLevel::kCalls)) log_line(format("{} | {}", caller, text_));
  const auto launch = [&] { launcher(arguments); };
  if (row_ == nullptr && check_ == nullptr) return launch();
  if (is_captured(*device_, arguments.stream)) {
    if (row_ != nullptr) row_->count_captured_call();
    return launch();
  }
  const auto timed = [&] { row_ == nullptr ? launch() : row_->time(launch, arguments.stream); };
  check_ == nullptr ? timed() : check_->run(timed, arguments, caller, text_);
}

}  // namespace

Watch watch_for(const Problem& problem, const Candidate& candidate, Device& device) {
  const HostSettings& host = host_settings();
  const bool is_wanted =
      logging(LogLevel::kCalls) || host.check != Check::kOff || !host.profile_directory.empty();
  return is_wanted ? Watcher(problem, candidate, device) : Watch();
}

}  // namespace glassdnn
