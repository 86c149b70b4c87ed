#include "contest.h"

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

Contender contender_for(const runner::Choice& choice, const Problem& problem, bool is_peer) {
  const std::string line = to_string(problem);
  const auto words = split(line, ' ');
  const std::string_view pass = words[1].find('=') == std::string_view::npos ? words[1] : "";
  Contender contender{
      choice.label(),
      {format("{} {} {} engine {}", is_peer ? "the peer's" : "our", words[0], pass, choice.engine),
       choice.label()},
      is_peer};
  try {
    contender.prepared = choice.prepare();
  } catch (const Error& error) {
    contender.fault = error.what();
  }
  return contender;
}

// Every one of our choices must build. The peer's heuristics also list plans that do not.
std::vector<Contender> contenders_of(const runner::Handle& handle, const Inputs& inputs,
                                     const Options& options, bool is_peer) {
  const size_t wanted = is_peer ? options.peer_candidates : options.all_candidates ? SIZE_MAX : 1;
  std::vector<Contender> contenders;
  std::string refusal = is_peer ? "no plan fits in memory" : "--skip leaves no engine";
  try {
    const runner::Runner runner(handle, inputs.problem, inputs.scalars, options.route);
    for (const runner::Choice& choice : runner.choices()) {
      if (contenders.size() == wanted) break;
      if (!is_peer && std::ranges::count(options.skipped, choice.engine) > 0) continue;
      Contender contender = contender_for(choice, inputs.problem, is_peer);
      if (is_peer && !contender.fault.empty()) {
        refusal = contender.fault;
      } else if (!is_peer || contender.prepared.workspace_bytes <= kMostPeerWorkspace) {
        contenders.push_back(std::move(contender));
      }
    }
  } catch (const Error& error) {
    refusal = error.what();
  }
  if (contenders.empty()) contenders.push_back({.label = "-", .fault = refusal});
  return contenders;
}

void prepare_ours(Contest& contest, const runner::Handle& handle, const Options& options) {
  contest.ours = contenders_of(handle, contest.inputs, options, false);
  const auto forward = forward_of(contest.inputs.problem);
  if (!forward || !contest.ours[0].fault.empty()) return;
  contest.forward =
      runner::Runner(handle, *forward, runner::usual_scalars(*forward)).prepare_first().run;
}

}  // namespace

const Contender* fastest(const std::vector<Contender>& contenders) {
  const Contender* best = nullptr;
  for (const Contender& contender : contenders) {
    if (!contender.fault.empty()) continue;
    if (best == nullptr || contender.microseconds < best->microseconds) best = &contender;
  }
  return best;
}

std::vector<Contest> prepare_contests(std::span<const Workload> workloads,
                                      const runner::Library& library, const runner::Library* peer,
                                      const Options& options, bool on_gpu) {
  std::vector<Contest> contests(workloads.begin(), workloads.end());
  Handles our_handles(&library);
  Handles peer_handles(peer);
  // Our plans come first, because they may have to wait for the compiler.
  enum Task : uint8_t { kOurs, kPeers, kReference, kTaskCount };
  runner::for_each_in_parallel(kTaskCount * contests.size(), [&](size_t item, int worker) {
    if (on_gpu) support::enter_gpu();
    Contest& contest = contests[item % contests.size()];
    const size_t task = item / contests.size();
    if (task == kOurs) {
      prepare_ours(contest, our_handles.of(worker), options);
    } else if (task == kReference) {
      contest.expected = expected_samples(contest.inputs);
    } else if (peer != nullptr) {
      contest.peers = contenders_of(peer_handles.of(worker), contest.inputs, options, true);
    }
  });
  return contests;
}

}  // namespace glassdnn::bench
