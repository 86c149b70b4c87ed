#pragma once

#include <memory>

#include "plan/selection.h"
#include "plan/watch.h"
#include "problem/problem.h"

namespace glassdnn {

// A problem bound to one candidate on one device. Making it finds or compiles the kernels.
class Plan {
 public:
  Plan(const Problem& problem, const Candidate& candidate, Device& device);
  // Faster than one by one, where kernels must be compiled.
  static std::vector<Plan> all_of(std::span<const Assignment> assignments, Device& device);

  const Candidate& candidate() const { return candidate_; }
  Device& device() const { return *device_; }

  // `arguments.workspace` has candidate().workspace_bytes() bytes, at any alignment. `caller`
  // names the API function in the log.
  void run(std::string_view caller, Arguments arguments) const;
  // For calls that have no workspace argument.
  void run_with_scratch(std::string_view caller, Arguments arguments) const;

 private:
  Plan(const Assignment& assignment, Launcher launcher, Device& device);

  Candidate candidate_;
  Device* device_;
  Launcher launcher_;
  Watch watch_;
};

}  // namespace glassdnn
