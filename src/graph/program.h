#pragma once

#include <functional>
#include <vector>

#include "plan/sequence.h"
#include "problem/problem.h"

namespace glassdnn::graph {

// Adds coefficient * value to one of a problem's scalars, where the value is passed by value.
struct HostTerm {
  int scalar = 0;
  int64_t uid = 0;
  DataType type = DataType::kFloat32;
  double coefficient = 1;
  // The scalar takes the bits of the value as an int64_t instead, which no double could hold.
  bool is_raw_integer = false;
};

// Where a problem's scalars come from.
struct ScalarSources {
  decltype(Arguments::scalars) scalars{};
  std::vector<HostTerm> host_terms;
};

struct Step : ScalarSources {
  Problem problem;
};

// Gives the value of a tensor that is passed by value.
using HostReader = std::function<double(int64_t uid, DataType type)>;

// One of the client's tensors.
struct Region {
  int64_t uid = 0;
  int64_t bytes = 0;
};

// A graph as problems to be solved in order. It is the same for every device.
struct Program {
  std::vector<Step> steps;
  // The step that does the most work. Its engine and variant are the ones that clients see.
  int main_step = 0;
  // The steps' operands. A tensor that is scaled by zero is never read, and has no binding.
  Sequence sequence;
  // If not empty, the program is right only where this is true of the tensors passed by value.
  std::function<bool(const HostReader&)> holds;
  // The program is right only where neither of a pair overlaps the other: a kernel with a prologue
  // still reads its source while it stores results.
  std::vector<std::array<Region, 2>> disjoint;

  const Problem& main_problem() const { return steps[main_step].problem; }
};

}  // namespace glassdnn::graph
