#include "runner/suites.h"

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <memory>

#include "base/error.h"

namespace glassdnn::runner {

Suite parse_suite(const std::string& name, std::string_view text) {
  return {name, true, parse_problem_list(name, text)};
}

std::vector<Suite> suites_from_arguments(std::span<char* const> arguments, uint64_t seed) {
  const std::vector<Suite> named = named_suites(seed);
  std::vector<Suite> suites;
  Suite lines{"problems", true, {}};
  for (const std::string argument : arguments) {
    if (const auto found = std::ranges::find(named, argument, &Suite::name); found != named.end()) {
      suites.push_back(*found);
    } else if (argument == "-") {
      suites.push_back({"stdin", true, read_problem_list("stdin", stdin)});
    } else if (const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file{
                   std::fopen(argument.c_str(), "rb"), std::fclose}) {
      suites.push_back({argument, true, read_problem_list(argument, file.get())});
    } else if (argument.find(' ') != std::string::npos && argument.find('=') != std::string::npos) {
      add_problem_line(lines.workloads, argument);
    } else {
      const std::string reason = std::strerror(errno);
      std::string names;
      for (const Suite& suite : named) names += (names.empty() ? "" : ", ") + suite.name;
      fail(Status::kBadParam, "'{}' is no problem line in quotes, no file ({}) and no suite ({})",
           argument, reason, names);
    }
  }
  if (!lines.workloads.empty()) suites.push_back(lines);
  return suites;
}

}  // namespace glassdnn::runner
