#include "graph/program_plan.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <memory>

#include "base/error.h"
#include "plan/plan_cache.h"

namespace glassdnn::graph {
namespace {

// The best that fits `room`, or else the best.
Candidate best_candidate(const Problem& problem, const Device& device, bool allows_tensor_cores,
                         size_t room = kAnyWorkspace) {
  std::vector<Candidate> ranked = rank_candidates(problem, device);
  std::erase_if(ranked, [&](const Candidate& candidate) {
    return candidate.variant.uses_tensor_cores && !allows_tensor_cores;
  });
  if (ranked.empty()) {
    fail(Status::kNotSupported, "every engine for {} uses tensor cores", to_string(problem));
  }
  return std::ranges::min(
      ranked, {}, [&](const Candidate& candidate) { return candidate.workspace_bytes() > room; });
}

size_t temporaries_room(const Program& program) {
  const size_t bytes = program.sequence.temporary_bytes();
  return bytes == 0 ? 0 : kWorkspaceAlignment + bytes;
}

size_t room_for_steps(const Program& program, size_t limit) {
  return limit - std::min(limit, temporaries_room(program));
}

// One plan for each assignment. Where the driver has no room for a cooperative launch, the best
// other candidate serves, within `room` bytes of workspace if any is.
std::vector<Plan> plans_of(std::span<const Assignment> assignments, Device& device, size_t room) {
  try {
    return Plan::all_of(assignments, device);
  } catch (const Error& error) {
    if (error.status() != Status::kNotSupported) throw;
  }
  if (assignments.size() == 1) {
    PlanCache others(device);
    const auto fitting = others.plan_if_any(*assignments[0].problem, room);
    return {fitting ? *fitting : *others.plan(*assignments[0].problem)};
  }
  std::vector<Plan> plans;
  for (const Assignment& one : assignments) plans.push_back(plans_of({&one, 1}, device, room)[0]);
  return plans;
}

double raw_integer(DataType type, const void* data) {
  int64_t value = 0;
  if (is_integer(type) && size_of(type) == sizeof(value)) {
    std::memcpy(&value, data, sizeof(value));
  } else {
    value = static_cast<int64_t>(load_element(type, data, 0));
  }
  return std::bit_cast<double>(value);
}

void set_scalars(const ScalarSources& step, const Pointers& pointers, Arguments& arguments) {
  arguments.scalars = step.scalars;
  for (const HostTerm& term : step.host_terms) {
    double& scalar = arguments.scalars[term.scalar];
    if (term.is_raw_integer) {
      scalar = raw_integer(term.type, pointers.find(term.uid));
    } else {
      const double product = term.coefficient * pointers.host_value(term.uid, term.type);
      scalar = scalar == 0 ? product : scalar + product;  // Keeps the sign of a lone zero.
    }
  }
}

}  // namespace

void* Pointers::find(int64_t uid, int alignment) const {
  // A network has thousands of tensors, and numbers them in order.
  const bool is_index = uid >= 0 && uid < std::ssize(uids) && uids[uid] == uid;
  const auto found = is_index ? uids.begin() + uid : std::ranges::find(uids, uid);
  GLASSDNN_REQUIRE(found != uids.end(), "the variant pack lacks tensor {}", uid);
  void* pointer = data[found - uids.begin()];
  if (pointer == nullptr) fail(Status::kNullPointer, "tensor {} is null", uid);
  if ((reinterpret_cast<uintptr_t>(pointer) & (alignment - 1)) != 0) {
    fail(Status::kMisalignedPointer, "tensor {} is at {}, which is no multiple of {} bytes", uid,
         pointer, alignment);
  }
  return pointer;
}

double Pointers::host_value(int64_t uid, DataType type) const {
  return load_element(type, find(uid), 0);
}

std::vector<Candidate> choose_candidates(const Program& program, const Candidate& main,
                                         const Device& device, size_t limit) {
  const size_t room = room_for_steps(program, limit);
  std::vector<Candidate> candidates;
  candidates.reserve(program.steps.size());
  for (const Step& step : program.steps) {
    candidates.push_back(
        &step == &program.steps[program.main_step]
            ? main
            : best_candidate(step.problem, device, main.variant.uses_tensor_cores, room));
  }
  return workspace_bytes(program, candidates) <= limit ? candidates
                                                       : choose_candidates(program, main, device);
}

std::vector<Candidate> best_candidates(const Program& program, const Device& device) {
  std::vector<Candidate> candidates;
  candidates.reserve(program.steps.size());
  for (const Step& step : program.steps)
    candidates.push_back(best_candidate(step.problem, device, true));
  return candidates;
}

size_t workspace_bytes(const Program& program, std::span<const Candidate> candidates) {
  return temporaries_room(program) +
         std::ranges::max(candidates, {}, &Candidate::workspace_bytes).workspace_bytes();
}

ProgramPlan::ProgramPlan(const Program& program, const Candidate& main, Device& device,
                         size_t limit)
    : ProgramPlan(program, choose_candidates(program, main, device, limit), device, limit) {}

ProgramPlan::ProgramPlan(const Program& program, std::vector<Candidate> candidates, Device& device,
                         size_t limit)
    : scalars_(program.steps.begin(), program.steps.end()),
      sequence_(program.sequence),
      main_step_(program.main_step),
      holds_(program.holds),
      disjoint_(program.disjoint) {
  std::vector<Assignment> assignments;
  assignments.reserve(program.steps.size());
  for (const Step& step : program.steps) {
    assignments.push_back({&step.problem, candidates[assignments.size()]});
  }
  plans_ = plans_of(assignments, device, room_for_steps(program, limit));
  std::ranges::transform(plans_, candidates.begin(), &Plan::candidate);
  workspace_bytes_ = graph::workspace_bytes(program, candidates);
}

ProgramPlan::ProgramPlan(const Program& program, Device& device, bool allows_tensor_cores)
    : ProgramPlan(program, best_candidate(program.main_problem(), device, allows_tensor_cores),
                  device) {}

bool ProgramPlan::holds(const Pointers& pointers) const {
  return !holds_ ||
         holds_([&](int64_t uid, DataType type) { return pointers.host_value(uid, type); });
}

const std::array<Region, 2>* ProgramPlan::overlap(const Pointers& pointers) const {
  const auto start = [&](const Region& region) {
    return reinterpret_cast<uintptr_t>(pointers.find(region.uid));
  };
  for (const auto& pair : disjoint_) {
    const auto& [first, second] = pair;
    if (start(first) < start(second) + second.bytes && start(second) < start(first) + first.bytes)
      return &pair;
  }
  return nullptr;
}

std::vector<NewAlignment> ProgramPlan::misaligned(const Pointers& pointers) const {
  std::vector<NewAlignment> found;
  for (size_t index = 0; index < pointers.uids.size(); ++index) {
    const NewAlignment actual{pointers.uids[index], alignment_of(pointers.data[index])};
    if (actual.bytes >= kFullAlignment) continue;
    const auto needs_more = [&](const Binding& binding) {
      return !binding.is_temporary && binding.source == actual.uid &&
             binding.alignment > actual.bytes;
    };
    for (size_t step = 0; step < plans_.size(); ++step) {
      if (std::ranges::none_of(sequence_.bindings(step), needs_more)) continue;
      found.push_back(actual);
      break;
    }
  }
  return found;
}

void ProgramPlan::run(std::string_view caller, const Pointers& pointers, void* workspace,
                      void* stream) const {
  if (workspace == nullptr && workspace_bytes_ > 0) {
    fail(Status::kNullPointer, "the workspace is null, but the plan needs {} bytes",
         workspace_bytes_);
  }
  if (const auto* pair = overlap(pointers)) {
    fail(Status::kBadParam, "the input at {} overlaps the result at {}",
         pointers.find((*pair)[0].uid), pointers.find((*pair)[1].uid));
  }
  if (size_t room = workspace_bytes_; sequence_.temporary_bytes() > 0) {
    std::align(kWorkspaceAlignment, sequence_.temporary_bytes(), workspace, room);
  }
  const auto find = [&](const Binding& binding) {
    return pointers.find(binding.source, binding.alignment);
  };
  const auto arguments_of = [&](size_t step) {
    Arguments arguments{.workspace = workspace, .stream = stream};
    sequence_.bind(step, find, arguments);
    set_scalars(scalars_[step], pointers, arguments);
    return arguments;
  };
  // A bad pointer of a later step must not leave the outputs half written.
  for (size_t step = 1; step < plans_.size(); ++step) arguments_of(step);
  for (size_t step = 0; step < plans_.size(); ++step) plans_[step].run(caller, arguments_of(step));
}

void ProgramPlan::run_with_scratch(std::string_view caller, const Pointers& pointers,
                                   void* stream) const {
  Allocation scratch;
  if (workspace_bytes_ > 0) {
    device().enter();
    scratch = device().allocate(workspace_bytes_, stream);
  }
  run(caller, pointers, scratch.get(), stream);
}

}  // namespace glassdnn::graph
