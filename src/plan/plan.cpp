#include "plan/plan.h"

namespace glassdnn {

Plan::Plan(const Problem& problem, const Candidate& candidate, Device& device)
    : Plan(std::move(all_of(std::array{Assignment{&problem, candidate}}, device)[0])) {}

Plan::Plan(const Assignment& assignment, Launcher launcher, Device& device)
    : candidate_(assignment.candidate),
      device_(&device),
      launcher_(std::move(launcher)),
      watch_(watch_for(*assignment.problem, candidate_, device)) {}

std::vector<Plan> Plan::all_of(std::span<const Assignment> assignments, Device& device) {
  device.enter();
  std::vector<Plan> plans;
  plans.reserve(assignments.size());
  for (Launcher& launcher : device.prepare(assignments)) {
    plans.push_back({assignments[plans.size()], std::move(launcher), device});
  }
  return plans;
}

void Plan::run(std::string_view caller, Arguments arguments) const {
  if (size_t room = candidate_.workspace_bytes(); room > 0) {
    std::align(kWorkspaceAlignment, candidate_.variant.workspace_bytes, arguments.workspace, room);
  }
  device_->enter();
  if (watch_) return watch_(caller, launcher_, arguments);
  launcher_(arguments);
}

void Plan::run_with_scratch(std::string_view caller, Arguments arguments) const {
  Allocation scratch;
  if (candidate_.workspace_bytes() > 0) {
    device_->enter();
    scratch = device_->allocate(candidate_.workspace_bytes(), arguments.stream);
  }
  arguments.workspace = scratch.get();
  run(caller, arguments);
}

}  // namespace glassdnn
