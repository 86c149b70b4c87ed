#include "benchmark.h"

#include <algorithm>

#include "base/error.h"
#include "base/platform.h"
#include "base/text.h"
#include "runner/program.h"
#include "support/device_memory.h"

namespace glassdnn::bench {
namespace {

constexpr size_t kMostPeerWorkspace = size_t{4} << 30;

// A handle serves one thread at a time, so each worker has its own.
class Handles {
 public:
  explicit Handles(const runner::Library* library)
      : library_(library), handles_(platform::usable_cores()) {}

  const runner::Handle& of(int worker) {
    if (!handles_[worker]) handles_[worker].emplace(*library_);
    return *handles_[worker];
  }

 private:
  const runner::Library* library_;
  std::vector<std::optional<runner::Handle>> handles_;
};

CandidatePlan candidate_for(const runner::Choice& choice, const Problem& problem, bool is_peer) {
  const std::string line = to_string(problem);
  const auto words = split(line, ' ');
  const std::string_view pass = words[1].find('=') == std::string_view::npos ? words[1] : "";
  CandidatePlan candidate{
      choice.label(),
      {format("{} {} {} engine {}", is_peer ? "the peer's" : "our", words[0], pass, choice.engine),
       choice.label()},
      is_peer};
  try {
    candidate.prepared = choice.prepare();
  } catch (const Error& error) {
    candidate.fault = error.what();
  }
  return candidate;
}

// Every one of our choices must build. The peer's heuristics also list plans that do not.
std::vector<CandidatePlan> candidates_of(const runner::Handle& handle, const Inputs& inputs,
                                         const Options& options, bool is_peer) {
  const size_t wanted = is_peer ? options.peer_candidates : options.all_candidates ? SIZE_MAX : 1;
  std::vector<CandidatePlan> candidates;
  std::string refusal = is_peer ? "no plan fits in memory" : "--skip leaves no engine";
  try {
    const runner::Runner runner(handle, inputs.problem, inputs.scalars, options.route);
    for (const runner::Choice& choice : runner.choices()) {
      if (candidates.size() == wanted) break;
      if (!is_peer && std::ranges::count(options.skipped, choice.engine) > 0) continue;
      CandidatePlan candidate = candidate_for(choice, inputs.problem, is_peer);
      if (is_peer && !candidate.fault.empty()) {
        refusal = candidate.fault;
      } else if (!is_peer || candidate.prepared.workspace_bytes <= kMostPeerWorkspace) {
        candidates.push_back(std::move(candidate));
      }
    }
  } catch (const Error& error) {
    refusal = error.what();
  }
  if (candidates.empty()) candidates.push_back({.label = "-", .fault = refusal});
  return candidates;
}

void prepare_ours(Benchmark& benchmark, const runner::Handle& handle, const Options& options) {
  benchmark.ours = candidates_of(handle, benchmark.inputs, options, false);
  const auto forward = forward_of(benchmark.inputs.problem);
  if (!forward || !benchmark.ours[0].fault.empty()) return;
  benchmark.forward =
      runner::Runner(handle, *forward, runner::usual_scalars(*forward)).prepare_first().run;
}

}  // namespace

const CandidatePlan* fastest(const std::vector<CandidatePlan>& candidates) {
  const CandidatePlan* best = nullptr;
  for (const CandidatePlan& candidate : candidates) {
    if (!candidate.fault.empty()) continue;
    if (best == nullptr || candidate.microseconds < best->microseconds) best = &candidate;
  }
  return best;
}

std::vector<Benchmark> prepare_benchmarks(std::span<const Workload> workloads,
                                          const runner::Library& library,
                                          const runner::Library* peer, const Options& options,
                                          bool on_gpu) {
  std::vector<Benchmark> benchmarks(workloads.begin(), workloads.end());
  Handles our_handles(&library);
  Handles peer_handles(peer);
  // Our plans come first, because they may have to wait for the compiler.
  enum Task : uint8_t { kOurs, kPeers, kReference, kTaskCount };
  runner::for_each_in_parallel(kTaskCount * benchmarks.size(), [&](size_t item, int worker) {
    if (on_gpu) support::enter_gpu();
    Benchmark& benchmark = benchmarks[item % benchmarks.size()];
    const size_t task = item / benchmarks.size();
    if (task == kOurs) {
      prepare_ours(benchmark, our_handles.of(worker), options);
    } else if (task == kReference) {
      benchmark.expected = expected_samples(benchmark.inputs);
    } else if (peer != nullptr) {
      benchmark.peers = candidates_of(peer_handles.of(worker), benchmark.inputs, options, true);
    }
  });
  return benchmarks;
}

}  // namespace glassdnn::bench
