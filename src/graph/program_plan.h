#pragma once

#include <span>

#include "graph/new_shapes.h"
#include "graph/program.h"
#include "plan/plan.h"

namespace glassdnn::graph {

// The client's tensors for one run: a pointer for each UID. Surplus ones are ignored.
struct Pointers {
  std::span<const int64_t> uids;
  std::span<void* const> data;

  // Throws if the tensor is missing, null or misaligned.
  void* find(int64_t uid, int alignment = 1) const;
  double host_value(int64_t uid, DataType type) const;
};

// A candidate for each step: `main` for the main one, and the best for the others. Those use tensor
// cores only if `main` does, because that note is how clients forbid TF32. Slower ones are taken if
// that keeps the program's workspace within `limit`.
std::vector<Candidate> choose_candidates(const Program& program, const Candidate& main,
                                         const Device& device, size_t limit = kAnyWorkspace);

// Each step's own best.
std::vector<Candidate> best_candidates(const Program& program, const Device& device);

// What a client must supply: room for the temporaries, and for the step that needs the most.
size_t workspace_bytes(const Program& program, std::span<const Candidate> candidates);

// A program with a plan for each step. It is immutable, and running it only enqueues. It keeps no
// problem, because those are large and clients keep thousands of plans.
class ProgramPlan {
 public:
  // With a candidate for each step.
  ProgramPlan(const Program& program, std::vector<Candidate> candidates, Device& device,
              size_t limit = kAnyWorkspace);
  ProgramPlan(const Program& program, const Candidate& main, Device& device,
              size_t limit = kAnyWorkspace);
  // With the best candidate of the main step.
  ProgramPlan(const Program& program, Device& device, bool allows_tensor_cores = true);

  const Candidate& main_candidate() const { return plans_[main_step_].candidate(); }
  Device& device() const { return plans_.front().device(); }
  size_t workspace_bytes() const { return workspace_bytes_; }

  // Whether Program::holds is true of these tensors, which run() takes for granted.
  bool holds(const Pointers& pointers) const;
  // The first pair of Program::disjoint that overlaps, or null. run() refuses such tensors.
  const std::array<Region, 2>* overlap(const Pointers& pointers) const;
  // The tensors whose pointers are less aligned than run() needs them.
  std::vector<NewAlignment> misaligned(const Pointers& pointers) const;
  // Checks every pointer before the first step. The workspace may have any alignment. `caller`
  // names the API function in the log.
  void run(std::string_view caller, const Pointers& pointers, void* workspace, void* stream) const;
  // For calls that have no workspace argument.
  void run_with_scratch(std::string_view caller, const Pointers& pointers, void* stream) const;

 private:
  // By step.
  std::vector<Plan> plans_;
  std::vector<ScalarSources> scalars_;
  Sequence sequence_;
  int main_step_;
  size_t workspace_bytes_;
  decltype(Program::holds) holds_;
  decltype(Program::disjoint) disjoint_;
};

}  // namespace glassdnn::graph
