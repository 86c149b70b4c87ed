#include "evaluator.h"

#include <algorithm>
#include <chrono>
#include <thread>

#include "base/error.h"
#include "measures.h"

namespace glassdnn::bench {
namespace {

constexpr int kLeastCallsPerReplay = 10;
constexpr int kHostCalls = 33;
// Launch latency is under a percent of a call this long, so it is timed alone.
constexpr double kLongCallMicroseconds = 4000;
// What launch latency can add to the time of a single call.
constexpr double kLatencyMicroseconds = 15;

bool is_long(const CandidatePlan& candidate) {
  return !candidate.was_replayed && candidate.microseconds > kLongCallMicroseconds;
}

// The first choice, and those whose single call came within `factor` of the best.
std::vector<CandidatePlan*> finalists_of(std::vector<CandidatePlan>& candidates, double factor) {
  const CandidatePlan* best = fastest(candidates);
  std::vector<CandidatePlan*> finalists;
  for (CandidatePlan& candidate : candidates) {
    if (!candidate.fault.empty()) continue;
    const bool is_near =
        candidate.microseconds < factor * best->microseconds + kLatencyMicroseconds;
    if (&candidate == candidates.data() || (is_near && !is_long(candidate))) {
      finalists.push_back(&candidate);
    }
  }
  return finalists;
}

}  // namespace

void Evaluator::attempt(CandidatePlan& candidate, const Work& step) {
  if (candidate.fault.empty()) candidate.fault = supervisor_.why_barred(candidate.suspect);
  if (!candidate.fault.empty()) return;
  // The peer may take long to load its kernels, and the CPU to compute.
  const bool has_limit = machine_.is_gpu() && !candidate.is_peer;
  supervisor_.watch(candidate.suspect, has_limit ? options_.timeout : 0, [&] {
    try {
      step();
    } catch (const Error& error) {
      if (!machine_.is_usable()) supervisor_.abandon(error.what());
      candidate.fault = error.what();
    }
  });
}

void Evaluator::check(const Benchmark& benchmark, CandidatePlan& candidate, Buffers& buffers) {
  const auto call = [&] { candidate.prepared.run(buffers.arguments(0)); };
  buffers.reset_outputs();
  buffers.poison_workspace(candidate.prepared.workspace_bytes);
  call();
  const auto draws = [](const auto& measures) { return measures.draws_numbers; };
  const bool is_comparable =
      !candidate.is_peer || !own_measure<bool>(benchmark.inputs.problem, draws).value_or(false);
  const Verdict verdict =
      is_comparable ? buffers.check(benchmark.expected) : Verdict{.checksum = buffers.checksum()};
  candidate.error = verdict.error;
  candidate.checksum = verdict.checksum;
  candidate.fault = verdict.fault;
  if (!verdict.fault.empty()) return;
  buffers.reset_outputs();
  candidate.microseconds = machine_.microseconds(call);
  candidate.is_repeatable = buffers.checksum() == candidate.checksum;
}

// Replays without a pause drive a GPU into its power limit, which slows it by up to a third.
double Evaluator::time_and_rest(const Work& work) {
  const double time = machine_.microseconds(work);
  if (machine_.is_gpu())
    std::this_thread::sleep_for(std::chrono::duration<double, std::micro>(time / 2));
  return time;
}

// The finalists take turns, so that all meet the same clock speeds.
void Evaluator::replay(const Benchmark& benchmark, const std::vector<CandidatePlan*>& finalists,
                       Buffers& buffers) {
  const int calls = std::max(buffers.sets(), kLeastCallsPerReplay);
  const bool accumulates = std::ranges::any_of(
      benchmark.inputs.operands,
      [](const Operand& operand) { return operand.role == Operand::Role::kBoth; });
  std::vector<Work> replays(finalists.size());
  for (size_t index = 0; index < finalists.size(); ++index) {
    CandidatePlan& candidate = *finalists[index];
    attempt(candidate, [&] {
      const int recorded = is_long(candidate) ? 1 : calls;
      // The last call is the one that is checked: it overlaps the call before it.
      replays[index] = machine_.record([&candidate, &buffers, recorded] {
        for (int call = recorded - 1; call >= 0; --call) {
          candidate.prepared.run(buffers.arguments(call % buffers.sets()));
        }
      });
      buffers.reset_outputs();
      time_and_rest(replays[index]);
      if (!accumulates) candidate.is_repeatable &= buffers.checksum() == candidate.checksum;
    });
  }
  const int rounds = options_.all_candidates ? 3 : 5;
  std::vector<std::vector<double>> times(finalists.size());
  for (int round = 0; round < rounds; ++round) {
    for (size_t index = 0; index < finalists.size(); ++index) {
      if (is_long(*finalists[index])) continue;
      attempt(*finalists[index], [&] {
        times[index].push_back(time_and_rest(replays[index]) / calls);
        finalists[index]->microseconds = median(times[index]);
        finalists[index]->was_replayed = true;
      });
    }
  }
}

// Few enough calls that the device's queue never fills.
void Evaluator::time_host(CandidatePlan& candidate, const Buffers& buffers) {
  const Arguments arguments = buffers.arguments(0);
  const Work call = [&] { candidate.prepared.run(arguments); };
  std::vector<double> times(kHostCalls);
  machine_.microseconds([&] {
    for (double& time : times) time = host_microseconds(call);
  });
  candidate.host_microseconds = median(times);
}

void Evaluator::evaluate(Benchmark& benchmark) {
  // The peer goes first, so that its result is the baseline.
  std::vector<CandidatePlan*> everyone;
  size_t workspace_bytes = 0;
  for (std::vector<CandidatePlan>* side : {&benchmark.peers, &benchmark.ours}) {
    for (CandidatePlan& candidate : *side) {
      everyone.push_back(&candidate);
      workspace_bytes = std::max(workspace_bytes, candidate.prepared.workspace_bytes);
    }
  }
  std::optional<Buffers> buffers;
  try {
    buffers.emplace(machine_, arena_, benchmark.inputs, workspace_bytes);
  } catch (const std::exception& error) {
    for (CandidatePlan* candidate : everyone) {
      candidate->fault = format("cannot allocate the operands: {}", error.what());
    }
    return;
  }
  if (benchmark.forward) {
    attempt(benchmark.ours[0], [&] {
      for (int set = 0; set < buffers->sets(); ++set) {
        machine_.microseconds([&] { benchmark.forward(buffers->arguments(set)); });
      }
    });
  }
  for (CandidatePlan* candidate : everyone) {
    attempt(*candidate, [&] { check(benchmark, *candidate, *buffers); });
  }

  std::vector<CandidatePlan*> finalists = finalists_of(benchmark.ours, 2);
  std::ranges::copy(finalists_of(benchmark.peers, 1.25), std::back_inserter(finalists));
  replay(benchmark, finalists, *buffers);

  for (CandidatePlan* candidate : everyone) {
    const bool is_shown =
        candidate == benchmark.ours.data() || candidate == fastest(benchmark.peers);
    if (options_.host_time && is_shown) {
      attempt(*candidate, [&] { time_host(*candidate, *buffers); });
    }
  }
  for (CandidatePlan& candidate : benchmark.ours) {
    if (candidate.fault.empty() && !candidate.is_repeatable) {
      candidate.fault = "it gave other bits on another run";
    }
  }
}

}  // namespace glassdnn::bench
