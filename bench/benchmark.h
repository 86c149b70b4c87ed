// One problem, and the candidate plans to time on it.
#pragma once

#include <optional>

#include "options.h"
#include "reference.h"
#include "runner/suites.h"
#include "supervisor.h"

namespace glassdnn::bench {

struct CandidatePlan {
  std::string label;
  Supervisor::Suspect suspect;
  bool is_peer = false;
  runner::Prepared prepared;
  // Why it failed, or empty.
  std::string fault;

  double error = 0;
  uint64_t checksum = 0;
  bool is_repeatable = true;
  double microseconds = 0;
  // Whether that is the median of replays, rather than the time of a single call.
  bool was_replayed = false;
  double host_microseconds = 0;
};

struct Benchmark {
  explicit Benchmark(const Workload& workload) : inputs(workload.problem), count(workload.count) {}

  Inputs inputs;
  int64_t count;
  std::vector<Samples> expected;
  // In the order of the heuristics. Ours is never empty.
  std::vector<CandidatePlan> ours, peers;
  // Computes y; see forward_of().
  Launcher forward;
};

// Null if all have faults.
const CandidatePlan* fastest(const std::vector<CandidatePlan>& candidates);

// Plans the workloads and computes their references, on all cores. `peer` may be null.
std::vector<Benchmark> prepare_benchmarks(std::span<const Workload> workloads,
                                          const runner::Library& library,
                                          const runner::Library* peer, const Options& options,
                                          bool on_gpu);

}  // namespace glassdnn::bench
