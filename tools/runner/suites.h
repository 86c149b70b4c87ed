// Lists of problems: the named suites, and files of problem lines.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "problem/problem_list.h"

namespace glassdnn::runner {

struct Suite {
  std::string name;
  // Scored by total time over the counts, rather than by the geometric mean.
  bool is_network = false;
  std::vector<Workload> workloads;
};

// `seed` picks the problems of the sampled ones.
std::vector<Suite> named_suites(uint64_t seed = 0);
// Those among them that have other families of networks.
std::vector<Suite> network_suites();
// Those among them that are drawn at random.
std::vector<Suite> sampled_suites(uint64_t seed);

// A network, as parse_problem_list() reads it.
Suite parse_suite(const std::string& name, std::string_view text);

// Each argument is a suite's name, a problem line, a file, or "-" for standard input. All the
// problem lines make up one suite.
std::vector<Suite> suites_from_arguments(std::span<char* const> arguments, uint64_t seed = 0);

}  // namespace glassdnn::runner
