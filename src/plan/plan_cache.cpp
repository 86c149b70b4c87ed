#include "plan/plan_cache.h"

#include "base/error.h"

namespace glassdnn {
namespace {

// Bounds the memory of programs whose shapes never repeat. Kernels stay loaded, so planning again
// takes microseconds, and forgetting everything at once is as good as tracking recent use.
constexpr size_t kMaxProblems = 4096;

}  // namespace

std::shared_ptr<const Plan> PlanCache::plan(const Problem& problem, size_t workspace_bytes) {
  std::unique_lock lock(mutex_);
  while (true) {
    if (auto plan = try_plan(problem, choose(problem, workspace_bytes), lock)) return plan;
  }
}

std::shared_ptr<const Plan> PlanCache::plan_if_any(const Problem& problem, size_t workspace_bytes) {
  std::unique_lock lock(mutex_);
  while (true) {
    const Choice& choice = nearest(problem, workspace_bytes);
    if (choice.candidate.workspace_bytes() > workspace_bytes) return nullptr;
    if (auto plan = try_plan(problem, choice, lock)) return plan;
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

std::vector<PlanCache::Choice>& PlanCache::choices_for(const Problem& problem) {
  if (const auto found = choices_.find(problem); found != choices_.end()) return found->second;
  std::vector<Choice> ranked;
  for (const Candidate& candidate : rank_candidates(problem, *device_)) {
    ranked.push_back({candidate, nullptr});
  }
  if (choices_.size() >= kMaxProblems) choices_.clear();
  return choices_.emplace(problem, std::move(ranked)).first->second;
}

PlanCache::Choice& PlanCache::nearest(const Problem& problem, size_t workspace_bytes) {
  std::vector<Choice>& ranked = choices_for(problem);
  for (Choice& choice : ranked) {
    if (choice.candidate.workspace_bytes() <= workspace_bytes) return choice;
  }
  return ranked.back();
}

PlanCache::Choice& PlanCache::choose(const Problem& problem, size_t workspace_bytes) {
  Choice& choice = nearest(problem, workspace_bytes);
  GLASSDNN_REQUIRE(choice.candidate.workspace_bytes() <= workspace_bytes,
                   "the workspace has {} bytes, but {} needs {}", workspace_bytes,
                   to_string(problem), choice.candidate.workspace_bytes());
  return choice;
}

std::shared_ptr<const Plan> PlanCache::try_plan(const Problem& problem, const Choice& choice,
                                                std::unique_lock<std::mutex>& lock) {
  if (choice.plan) return choice.plan;
  const Candidate wanted = choice.candidate;
  const bool is_last = &choice == &choices_for(problem).back();
  std::shared_ptr<const Plan> plan;
  lock.unlock();
  try {
    plan = std::make_shared<const Plan>(problem, wanted, *device_);
  } catch (const Error& error) {
    if (error.status() != Status::kNotSupported || is_last) throw;
  }
  lock.lock();

  // Meanwhile another thread may have done the same, or emptied the cache.
  std::vector<Choice>& ranked = choices_for(problem);
  const auto found = std::ranges::find_if(ranked, [&](const Choice& other) {
    return other.candidate.engine == wanted.engine &&
           other.candidate.variant.number == wanted.variant.number;
  });
  if (found == ranked.end()) return plan;
  if (plan) return found->plan = plan;
  ranked.erase(found);
  return nullptr;
}

}  // namespace glassdnn
