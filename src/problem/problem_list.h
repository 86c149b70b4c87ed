// Lists of problem lines, as the log, the profile and the benchmark write them.
#pragma once

#include <cstdio>
#include <string>
#include <vector>

#include "problem/problem.h"

namespace glassdnn {

struct Workload {
  Problem problem;
  int64_t count = 1;  // How often a network has it.
};

// A problem, after an optional count; '#' starts a comment. The lines of GLASSDNN_LOG and of the
// profile are understood too. Equal problems are merged.
void add_problem_line(std::vector<Workload>& list, std::string_view line);

// Of such lines, with at least one problem. Errors give the name and the line's number.
std::vector<Workload> parse_problem_list(const std::string& name, std::string_view text);
std::vector<Workload> read_problem_list(const std::string& name, std::FILE* file);
std::vector<Workload> read_problem_list(const std::string& path);

}  // namespace glassdnn
