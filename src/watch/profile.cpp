#include "watch/profile.h"

#include <cerrno>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <map>
#include <mutex>
#include <random>

#include "base/host_settings.h"
#include "base/log.h"
#include "base/platform.h"
#include "cuda/runtime/driver.h"
#include "cuda/runtime/kernel_store.h"

namespace glassdnn {
namespace {

constexpr std::string_view kFirstLine = "glassdnn profile 1\n";

using Event = std::unique_ptr<void, cuda::Result (*)(cuda::Handle)>;

Event new_event() {
  cuda::Handle handle = nullptr;
  GLASSDNN_CUDA(cuEventCreate, &handle, 0);
  return {handle, cuda::driver().cuEventDestroy_v2};
}

}  // namespace

// The rows of this process and their file. One lock covers it all.
class Profile {
 public:
  // A call that a GPU may not have finished.
  struct Pending {
    ProfileRow* row;
    Event start, stop;
  };

  static Profile& instance() {
    // Never destroyed: clients call us from their own static destructors.
    static Profile* const kProfile = new Profile;
    return *kProfile;
  }

  ProfileRow& row(const std::string& text, Device& device) {
    const std::lock_guard lock(mutex_);
    ProfileRow& found = rows_[text];
    if (found.device_ == nullptr) {
      found.device_ = &device;
      found.text_ = text;
    }
    return found;
  }

  // Adds `more` to the row.
  void count(ProfileRow& row, const ProfileRow::Figures& more) {
    const std::lock_guard lock(mutex_);
    add(row, more);
  }

  void count(Pending call) {
    // Registered after the driver's own handlers, so that it runs before them.
    [[maybe_unused]] static const int kRegistered = std::atexit([] { instance().finish(); });
    const std::lock_guard lock(mutex_);
    add(*call.row, {.calls = 1});
    pending_.push_back(std::move(call));
    collect();
  }

 private:
  void finish() {
    const std::lock_guard lock(mutex_);
    if (process_ != platform::process_id()) return;
    const cuda::RelaxedCapture relaxed;
    for (const Pending& call : pending_) cuda::driver().cuEventSynchronize(call.stop.get());
    collect();
  }

  // A call whose context is gone stays untimed.
  void collect() {
    constexpr cuda::Result kNotReady = 600;
    const cuda::RelaxedCapture relaxed;
    for (; !pending_.empty(); pending_.pop_front()) {
      const auto& [row, start, stop] = pending_.front();
      float elapsed = 0;
      const auto result = cuda::driver().cuEventElapsedTime(&elapsed, start.get(), stop.get());
      if (result == kNotReady) return;
      if (result == 0) add(*row, {.timed = 1, .milliseconds = elapsed});
    }
  }

  void add(ProfileRow& row, const ProfileRow::Figures& more) {
    if (process_ != platform::process_id()) start_file();
    if (const auto now = cuda::compiling_time(); now != compiling_) {
      compiling_ = now;
      write(compiling_line(), std::ssize(kFirstLine));
    }
    ProfileRow::Figures& sum = row.figures_;
    sum.calls += more.calls;
    sum.captured += more.captured;
    sum.timed += more.timed;
    sum.milliseconds += more.milliseconds;
    const std::string figures = format("{:12} {:12} {:12} {:18}", sum.calls, sum.captured,
                                       sum.timed, std::llround(sum.milliseconds * 1e6));
    if (sum.offset >= 0) return write(figures, sum.offset);
    sum.offset = size_;
    append(format("{} {}\n", figures, row.text_));
  }

  // Also in a forked child, whose parent keeps the figures so far.
  void start_file() {
    if (process_ != 0) parents_compiling_ = compiling_;
    process_ = platform::process_id();
    for (auto& [text, row] : rows_) row.figures_ = {};
    close_file();
    // Process numbers repeat across the hosts that share a folder.
    path_ = format("{}/{}-{:08x}.profile", host_settings().profile_directory, process_,
                   std::random_device()());
    file_ = platform::open_file(path_, "w");
    if (file_ == nullptr) give_up();
    size_ = 0;
    append(std::string(kFirstLine) + compiling_line());
  }

  std::string compiling_line() const {
    return format("compiling {:18}\n", (compiling_ - parents_compiling_).count());
  }

  void append(const std::string& text) {
    write(text, size_);
    size_ += std::ssize(text);
  }

  void write(const std::string& text, int64_t offset) {
    if (file_ == nullptr) return;
    if (std::fseek(file_, static_cast<long>(offset), SEEK_SET) != 0 ||
        std::fputs(text.c_str(), file_) < 0 || std::fflush(file_) != 0) {
      give_up();
    }
  }

  // A profile that cannot be written must not fail the call that it describes.
  void give_up() {
    log_line(format("cannot write {} in GLASSDNN_PROFILE_DIR: {}", path_, std::strerror(errno)));
    close_file();
  }

  void close_file() {
    if (file_ != nullptr) static_cast<void>(std::fclose(file_));
    file_ = nullptr;
  }

  std::mutex mutex_;
  std::map<std::string, ProfileRow> rows_;
  std::deque<Pending> pending_;
  int64_t process_ = 0;
  std::string path_;
  std::FILE* file_ = nullptr;
  int64_t size_ = 0;
  std::chrono::nanoseconds compiling_{}, parents_compiling_{};
};

ProfileRow& ProfileRow::of(const std::string& plan_text, Device& device) {
  const std::string text = format("{} | {}", name_of(device.description().kind), plan_text);
  return Profile::instance().row(text, device);
}

void ProfileRow::time(const std::function<void()>& launch, void* stream) {
  if (device_->description().kind == DeviceKind::kCpu) {
    const double elapsed = device_->milliseconds(launch, stream);
    return Profile::instance().count(*this, {.calls = 1, .timed = 1, .milliseconds = elapsed});
  }
  Profile::Pending call{this, new_event(), new_event()};
  GLASSDNN_CUDA(cuEventRecord, call.start.get(), stream);
  launch();
  GLASSDNN_CUDA(cuEventRecord, call.stop.get(), stream);
  Profile::instance().count(std::move(call));
}

void ProfileRow::count_captured_call() {
  Profile::instance().count(*this, {.calls = 1, .captured = 1});
}

}  // namespace glassdnn
