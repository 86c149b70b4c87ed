// A line is refused, or it prints as a line that means the same, and every GPU engine can plan it.

#include "base/error.h"
#include "cuda/absent_gpu.h"
#include "plan/plan.h"
#include "tests/fuzz/support.h"

namespace glassdnn::fuzz {

void try_input(std::string_view text) {
  Problem problem;
  try {
    problem = parse_problem(text);
  } catch (const Error& error) {
    return require(error.status() < Status::kInternalError, error.what());
  }
  const std::string line = to_string(problem);
  require(to_string(parse_problem(line)) == line, line);
  cuda::AbsentGpu gpu(kHopper);
  for (const Candidate& candidate : rank_candidates(problem, gpu)) {
    const Plan plan(problem, candidate, gpu);
  }
}

}  // namespace glassdnn::fuzz
