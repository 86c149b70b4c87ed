// Finds the kernels that problems select, and compiles each once.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "cuda/runtime/compiler.h"
#include "kernels/described_gpu.h"
#include "plan/selection.h"

namespace glassdnn::kernels {

// What ptxas says of one kernel.
struct Usage {
  std::string function;
  int registers = 0;
  int stack_bytes = 0;
  int spilled_bytes = 0;
  int static_shared_bytes = 0;
};

struct Compilation {
  cuda::KernelSpec spec;
  cuda::Target target;
  std::string first_user;  // An engine, a variant and a problem that need it.
  // Those that engines load, each with the least shared memory that its launches leave free.
  std::map<std::string, int> functions;
  bool is_tuned = false;     // Whether an engine above the general tier loads it.
  bool must_be_fast = true;  // Whether spills and the compiler's warnings are faults.

  cuda::Compiled compiled;
  std::vector<Usage> usage;
  std::string failure;

  // Why the kernel must not ship, if it must not.
  std::vector<std::string> faults() const;
};

class Compilations {
 public:
  // Plans the candidate, and returns the indices of the compilations that it needs.
  std::set<size_t> add(const Problem& problem, const Candidate& candidate, DescribedGpu& gpu);

  std::vector<Compilation>& list() { return list_; }

 private:
  std::vector<Compilation> list_;
  std::map<std::pair<int, std::string>, size_t> indices_;
};

// On all cores.
void compile_all(std::span<Compilation> list);

// Returns how many compilations have faults. Those of one file mostly have one cause, so only the
// first few are shown.
int print_faults(std::span<const Compilation> list);

// Every variant of every engine, however many the settings let the heuristics offer.
std::vector<Candidate> all_candidates(const Problem& problem, const Device& device);

}  // namespace glassdnn::kernels
