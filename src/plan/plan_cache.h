#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <unordered_map>

#include "plan/plan.h"

namespace glassdnn {

// The plans of calls that carry none of their own. A handle owns one.
class PlanCache {
 public:
  explicit PlanCache(Device& device) : device_(&device) {}

  // The plan of the best candidate whose workspace fits. Throws if the problem is invalid.
  std::shared_ptr<const Plan> plan(const Problem& problem, size_t workspace_bytes = kAnyWorkspace);
  // Null where plan() finds the workspace too small.
  std::shared_ptr<const Plan> plan_if_any(const Problem& problem, size_t workspace_bytes);
  // As plan(), but it compiles nothing.
  Candidate candidate(const Problem& problem, size_t workspace_bytes = kAnyWorkspace);
  // The one that is left when no other fits.
  Candidate last_candidate(const Problem& problem);

 private:
  struct Choice {
    Candidate candidate;
    std::shared_ptr<const Plan> plan;  // Made on first use.
  };
  struct Hash {
    size_t operator()(const Problem& problem) const { return hash_of(problem); }
  };

  std::vector<Choice>& choices_for(const Problem& problem);
  // The best that fits, or else the last.
  Choice& nearest(const Problem& problem, size_t workspace_bytes);
  Choice& choose(const Problem& problem, size_t workspace_bytes);
  // Null if the device turns the candidate down after all. It is then forgotten. The lock is
  // released while kernels compile, so that other threads' calls go on.
  std::shared_ptr<const Plan> try_plan(const Problem& problem, const Choice& choice,
                                       std::unique_lock<std::mutex>& lock);

  Device* device_;
  std::mutex mutex_;
  std::unordered_map<Problem, std::vector<Choice>, Hash> choices_;
};

}  // namespace glassdnn
