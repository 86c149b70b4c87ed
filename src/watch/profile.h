// What `glassdnn profile` reads. Each process keeps one text file in GLASSDNN_PROFILE_DIR:
//   glassdnn profile 1
//   compiling NANOSECONDS
//   CALLS CAPTURED TIMED NANOSECONDS DEVICE | PROBLEM | PLAN
// with the last line once for each plan. The figures have a fixed width, and are rewritten in place
// at each call. The file thus stays small, and is up to date however the process ends.
#pragma once

#include <functional>
#include <string>

#include "plan/device.h"

namespace glassdnn {

class ProfileRow {
 public:
  // The row of all plans with this text on this kind of device. It lives as long as the process.
  static ProfileRow& of(const std::string& plan_text, Device& device);

  // Does not wait for a GPU: the time is collected during a later call, or at exit.
  void time(const std::function<void()>& launch, void* stream);
  void count_captured_call();

 private:
  friend class Profile;

  struct Figures {
    int64_t calls = 0;  // The captured ones included.
    int64_t captured = 0;
    int64_t timed = 0;
    double milliseconds = 0;  // Of the timed calls.
    int64_t offset = -1;      // In the file, once the row is there.
  };

  Device* device_ = nullptr;
  std::string text_;
  Figures figures_;
};

}  // namespace glassdnn
