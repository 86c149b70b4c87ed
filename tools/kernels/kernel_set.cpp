#include "kernels/kernel_set.h"

#include <algorithm>
#include <numeric>

#include "kernels/spread.h"
#include "runner/rnn_route.h"
#include "runner/suites.h"

namespace glassdnn::kernels {

std::set<size_t> first_needs(const Problem& problem, DescribedGpu& gpu,
                             Compilations& compilations) {
  std::set<size_t> needs;
  const auto add = [&](const Problem& pass) {
    needs.merge(compilations.add(pass, rank_candidates(pass, gpu).front(), gpu));
  };
  if (const auto* rnn = std::get_if<Rnn>(&problem)) {
    for (const Rnn& pass : runner::passes_of(*rnn)) add(pass);
  } else {
    add(problem);
  }
  return needs;
}

std::vector<Workload> expected_workloads() {
  // Far from the seeds that people type, so that those judge the set by problems it has not seen.
  constexpr uint64_t kFirstSeed = uint64_t{1} << 62;
  constexpr int kDraws = 40;
  constexpr int64_t kEssential = 1'000'000;
  std::vector<Workload> workloads;
  for (const Problem& problem : essential_problems()) workloads.push_back({problem, kEssential});
  for (const Problem& problem : common_problems()) workloads.push_back({problem});
  for (int draw = 0; draw < kDraws; ++draw) {
    for (runner::Suite& suite : runner::sampled_suites(kFirstSeed + draw)) {
      std::ranges::move(suite.workloads, std::back_inserter(workloads));
    }
  }
  return workloads;
}

std::vector<Workload> workloads_from(std::span<char* const> arguments) {
  if (arguments.empty()) return expected_workloads();
  std::vector<Workload> workloads;
  for (runner::Suite& suite : runner::suites_from_arguments(arguments)) {
    std::ranges::move(suite.workloads, std::back_inserter(workloads));
  }
  return workloads;
}

KernelSet most_used(std::span<const Workload> workloads, std::span<const DeviceDescription> devices,
                    size_t limit) {
  Compilations compilations;
  std::vector<std::set<size_t>> needs;
  std::vector<double> uses;
  for (const DeviceDescription& device : devices) {
    DescribedGpu gpu(device);
    for (const auto& [problem, count] : workloads) {
      needs.push_back(first_needs(problem, gpu, compilations));
      uses.resize(compilations.list().size());
      for (const size_t index : needs.back()) uses[index] += static_cast<double>(count);
    }
  }
  std::vector<size_t> order(uses.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](size_t index) { return uses[index]; });
  order.resize(std::min(limit, order.size()));

  KernelSet set{.wanted = uses.size(), .problems = needs.size()};
  for (const size_t index : order) set.kernels.push_back(std::move(compilations.list()[index]));
  const std::set<size_t> kept(order.begin(), order.end());
  set.served = std::ranges::count_if(needs, [&](const std::set<size_t>& need) {
    return std::ranges::all_of(need, [&](size_t index) { return kept.contains(index); });
  });
  return set;
}

}  // namespace glassdnn::kernels
