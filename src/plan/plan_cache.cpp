#include "plan/plan_cache.h"

#include "base/error.h"

namespace glassdnn {
namespace {

// Bounds the memory of programs whose shapes never repeat. Kernels stay loaded, so planning again
// takes microseconds, and forgetting everything at once is as good as tracking recent use.
constexpr size_t kMaxProblems = 4096;

}  // namespace

std::shared_ptr<const Plan> PlanCache::plan(const Problem& problem, size_t workspace_bytes) {
  const std::lock_guard lock(mutex_);
  while (true) {
    if (auto plan = try_plan(problem, choose(problem, workspace_bytes))) return plan;
  }
}

std::shared_ptr<const Plan> PlanCache::plan_if_any(const Problem& problem, size_t workspace_bytes) {
  const std::lock_guard lock(mutex_);
  while (true) {
    Choice& choice = nearest(problem, workspace_bytes);
    if (choice.candidate.workspace_bytes() > workspace_bytes) return nullptr;
    if (auto plan = try_plan(problem, choice)) return plan;
  }
}

Candidate PlanCache::candidate(const Problem& problem, size_t workspace_bytes) {
  const std::lock_guard lock(mutex_);
  return choose(problem, workspace_bytes).candidate;
}

Candidate PlanCache::last_candidate(const Problem& problem) {
  const std::lock_guard lock(mutex_);
  return nearest(problem, 0).candidate;
}

PlanCache::Choice& PlanCache::nearest(const Problem& problem, size_t workspace_bytes) {
  auto found = choices_.find(problem);
  if (found == choices_.end()) {
    std::vector<Choice> ranked;
    for (const Candidate& candidate : rank_candidates(problem, *device_)) {
      ranked.push_back({candidate, nullptr});
    }
    if (choices_.size() >= kMaxProblems) choices_.clear();
    found = choices_.emplace(problem, std::move(ranked)).first;
  }
  for (Choice& choice : found->second) {
    if (choice.candidate.workspace_bytes() <= workspace_bytes) return choice;
  }
  return found->second.back();
}

PlanCache::Choice& PlanCache::choose(const Problem& problem, size_t workspace_bytes) {
  Choice& choice = nearest(problem, workspace_bytes);
  GLASSDNN_REQUIRE(choice.candidate.workspace_bytes() <= workspace_bytes,
                   "the workspace has {} bytes, but {} needs {}", workspace_bytes,
                   to_string(problem), choice.candidate.workspace_bytes());
  return choice;
}

std::shared_ptr<const Plan> PlanCache::try_plan(const Problem& problem, Choice& choice) {
  if (choice.plan) return choice.plan;
  try {
    return choice.plan = std::make_shared<const Plan>(problem, choice.candidate, *device_);
  } catch (const Error& error) {
    std::vector<Choice>& ranked = choices_.at(problem);
    if (error.status() != Status::kNotSupported || ranked.size() == 1) throw;
    ranked.erase(ranked.begin() + (&choice - ranked.data()));
    return nullptr;
  }
}

}  // namespace glassdnn
