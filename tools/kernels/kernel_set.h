// The set: the kernels that are compiled ahead of time, into a release's pack or the cache.
#pragma once

#include "kernels/compilations.h"
#include "problem/problem_list.h"

namespace glassdnn::kernels {

// Sampled problems need several times as many, so this is a budget of time and space.
constexpr int kSetSize = 1000;

// The compilations that the problem's first choice needs, with the passes that it stands for.
std::set<size_t> first_needs(const Problem& problem, DescribedGpu& gpu, Compilations& compilations);

// What the set is made for: many draws of the sampler, and the common problems of other kinds.
std::vector<Workload> expected_workloads();
// Those of the benchmark's arguments, or without any, the expected ones.
std::vector<Workload> workloads_from(std::span<char* const> arguments);

struct KernelSet {
  std::vector<Compilation> kernels;  // The most used first.
  size_t wanted = 0;                 // How many there would be without a limit.
  size_t problems = 0, served = 0;   // Each problem counts once for each device.
};

// At most `limit` of the kernels that the devices need, by the counts of the workloads that do.
KernelSet most_used(std::span<const Workload> workloads, std::span<const DeviceDescription> devices,
                    size_t limit);

}  // namespace glassdnn::kernels
