#include "plan/plan.h"

namespace glassdnn {

Plan::Plan(const Problem& problem, const Candidate& candidate, Device& device)
    : candidate_(candidate), device_(&device) {
  device.enter();
  launcher_ = candidate.engine->prepare(problem, candidate.variant.number, device);
  watch_ = watch_for(problem, candidate, device);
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
