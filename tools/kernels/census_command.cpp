// Measures how well the set serves problems that it was not made from, and why no better.

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "kernels/commands.h"
#include "kernels/kernel_set.h"
#include "runner/program.h"
#include "runner/suites.h"

namespace glassdnn::kernels {
namespace {

using runner::print_line;
using Needs = std::vector<std::set<size_t>>;  // For each problem.

std::vector<runner::Suite> merged_draws(int draws) {
  std::vector<runner::Suite> merged = runner::sampled_suites(0);
  for (int seed = 1; seed < draws; ++seed) {
    std::vector<runner::Suite> suites = runner::sampled_suites(seed);
    for (size_t index = 0; index < suites.size(); ++index) {
      std::ranges::move(suites[index].workloads, std::back_inserter(merged[index].workloads));
    }
  }
  return merged;
}

// How many of the most used kernels it takes to serve 99% of the problems.
size_t kernels_for_nearly_all(const Needs& needs) {
  std::map<size_t, int> uses;
  for (const std::set<size_t>& need : needs) {
    for (const size_t index : need) ++uses[index];
  }
  std::vector<std::pair<size_t, int>> order(uses.begin(), uses.end());
  std::ranges::stable_sort(order, std::greater(), &std::pair<size_t, int>::second);
  std::map<size_t, size_t> places;
  for (size_t place = 0; place < order.size(); ++place) places[order[place].first] = place + 1;
  std::vector<size_t> deepest(needs.size());
  for (size_t problem = 0; problem < needs.size(); ++problem) {
    for (const size_t index : needs[problem]) {
      deepest[problem] = std::max(deepest[problem], places[index]);
    }
  }
  std::ranges::sort(deepest);
  return deepest[(deepest.size() * 99 - 1) / 100];
}

void print_coverage(std::string_view name, const Needs& needs, const std::vector<Compilation>& all,
                    const std::set<std::string>& set) {
  std::set<size_t> wanted;
  double served = 0;
  for (const std::set<size_t>& need : needs) {
    wanted.insert(need.begin(), need.end());
    served += std::ranges::all_of(
        need, [&](size_t index) { return set.contains(all[index].spec.compilation()); });
  }
  print_line(format("{:9} {:8} {:8} {:9.1f}%  {}", needs.size(), wanted.size(),
                    kernels_for_nearly_all(needs), 100 * served / needs.size(), name));
}

// The files with the most kernels, and their macros with the most values.
void print_multipliers(const std::vector<Compilation>& all) {
  constexpr size_t kFiles = 12, kMacros = 5;
  struct File {
    int kernels = 0;
    std::map<std::string, std::set<std::string>> values;
  };
  std::map<std::string, File> files;
  for (const Compilation& compilation : all) {
    File& file = files[compilation.spec.file()];
    ++file.kernels;
    for (const std::string& definition : compilation.spec.definitions()) {
      file.values[definition.substr(0, definition.find('='))].insert(definition);
    }
  }
  std::multimap<int, std::string, std::greater<>> lines;
  for (const auto& [path, file] : files) {
    std::multimap<size_t, std::string, std::greater<>> macros;
    for (const auto& [macro, values] : file.values) {
      if (values.size() > 1) macros.emplace(values.size(), macro);
    }
    while (macros.size() > kMacros) macros.erase(std::prev(macros.end()));
    std::string line = path;
    for (const auto& [values, macro] : macros) line += format(" {}:{}", macro, values);
    lines.emplace(file.kernels, line);
  }
  while (lines.size() > kFiles) lines.erase(std::prev(lines.end()));
  print_line("  kernels  file, and how many values its macros take");
  for (const auto& [kernels, line] : lines) print_line(format("{:9}  {}", kernels, line));
}

}  // namespace

int census_command(std::span<char*> arguments) {
  const Card* card = &card_of(90);
  int limit = kSetSize;
  int draws = 100;
  const auto rest = runner::parse_options(
      arguments,
      "usage: glassdnn-kernels census [OPTION]... ['PROBLEM LINE'|SUITE|FILE]...\n\n"
      "Without problems, it takes draws of the sampled suites that the set has not seen.",
      {{"card", "NAME", "a card, or an architecture (default H100)",
        [&](const char* value) { card = &card_named(value); }},
       {"kernels", "N", "the size of the set (default 1000)",
        [&](const char* value) { limit = parse_count(value); }},
       {"draws", "N", "how many seeds to draw, from 0 (default 100)",
        [&](const char* value) { draws = parse_count(value); }}});
  const std::vector<runner::Suite> suites =
      rest.empty() ? merged_draws(draws) : runner::suites_from_arguments(rest);

  std::set<std::string> set;
  for (const Compilation& kernel :
       most_used(expected_workloads(), {&card->description, 1}, limit).kernels) {
    set.insert(kernel.spec.compilation());
  }
  print_line(format("# {}, with a set of {} kernels", card->name, set.size()));
  print_line(" problems  kernels  for 99% set serves");
  DescribedGpu gpu(card->description);
  Compilations compilations;
  Needs all;
  for (const runner::Suite& suite : suites) {
    Needs needs;
    for (const Workload& workload : suite.workloads) {
      needs.push_back(first_needs(workload.problem, gpu, compilations));
    }
    print_coverage(suite.name, needs, compilations.list(), set);
    std::ranges::move(needs, std::back_inserter(all));
  }
  if (suites.size() > 1) print_coverage("all", all, compilations.list(), set);
  print_multipliers(compilations.list());
  return 0;
}

}  // namespace glassdnn::kernels
