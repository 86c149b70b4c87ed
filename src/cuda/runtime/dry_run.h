#pragma once

namespace glassdnn::cuda {

// While this lives, the thread's launches only get noted, so their tensor maps need no driver.
class DryRun {
 public:
  DryRun() { is_active() = true; }
  ~DryRun() { is_active() = false; }
  DryRun(const DryRun&) = delete;
  DryRun& operator=(const DryRun&) = delete;

  static bool& is_active() {
    thread_local bool active = false;
    return active;
  }
};

}  // namespace glassdnn::cuda
