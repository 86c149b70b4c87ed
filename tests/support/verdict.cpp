#include "tests/support/verdict.h"

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <future>
#include <set>
#include <thread>
#include <utility>

#include "base/error.h"
#include "base/math.h"
#include "base/text.h"
#include "tests/support/environment.h"
#include "tests/support/known_differences.h"
#include "tests/support/trial.h"

namespace glassdnn::tests {
namespace {

using runner::Choice;

constexpr size_t kCandidatesOfOtherLibrary = 2;
constexpr int kDetailedFailures = 3;
constexpr std::chrono::seconds kHangTime(20);

// As in "conv wgrad 3".
std::string engine_key(const Case& test, const Choice& choice) {
  const std::string line = to_string(test.problem);
  const auto words = split(line, ' ');
  const bool has_pass = words[1].find('=') == std::string_view::npos;
  return glassdnn::format(
      "{} {} {}", words[0], has_pass ? words[1] : "-",
      test.route == runner::Route::kLegacy ? "legacy" : std::to_string(choice.engine));
}

bool is_left_out(const std::string& key) {
  const char* list = std::getenv("GLASSDNN_TEST_WITHOUT");
  return list != nullptr && std::ranges::count(split(list, ','), key) > 0;
}

// Winograd's transforms spread an infinity over a tile, and only y and dx are summed again.
bool spreads_infinities(const Case& test, const std::string& key) {
  return test.data == Data::kFewInfinities && (key == "conv wgrad 10" || key == "conv wgrad 11");
}

// Each engine's best variant, and GLASSDNN_TEST_PERCENT of its others.
std::vector<Choice> sample_of(const std::vector<Choice>& choices, const Problem& problem) {
  const auto percent = static_cast<double>(integer_variable("GLASSDNN_TEST_PERCENT", 100));
  Random random(mix_hash(hash_of(problem), integer_variable("GLASSDNN_TEST_SEED", 0)));
  std::set<int64_t> engines;
  std::vector<Choice> sample;
  for (const Choice& choice : choices) {
    const bool is_best = engines.insert(choice.engine).second;
    if (is_best || 50 * (random.real() + 1) < percent) sample.push_back(choice);
  }
  return sample;
}

[[noreturn]] void abandon(const Case& test, const Choice& choice, std::string_view reason) {
  const std::string text =
      glassdnn::format("{}\n  candidate {}: {}\nlost the GPU to {}\n", describe(test),
                       choice.label(), reason, engine_key(test, choice));
  std::fputs(text.c_str(), stdout);
  std::fflush(stdout);
  std::_Exit(EXIT_FAILURE);
}

// Abandons the process unless it is destroyed in time.
class Watchdog {
 public:
  Watchdog(const Case& test, const Choice& choice)
      : thread_([&, finished = finished_.get_future()] {
          if (finished.wait_for(kHangTime) == std::future_status::ready) return;
          abandon(test, choice, "it did not finish");
        }) {}
  ~Watchdog() { finished_.set_value(); }

 private:
  std::promise<void> finished_;
  std::jthread thread_;
};

// Where a case's time goes.
class Stopwatch {
 public:
  // Charges the time since the last call to `activity`.
  void lap(std::string_view activity) {
    const auto now = Clock::now();
    seconds_[activity] += std::chrono::duration<double>(now - std::exchange(last_, now)).count();
  }

  std::string tally() const {
    std::string lines;
    for (const auto& [activity, seconds] : seconds_) {
      lines += glassdnn::format("spent {:.4f} {}\n", seconds, activity);
    }
    return lines;
  }

 private:
  using Clock = std::chrono::steady_clock;

  Clock::time_point last_ = Clock::now();
  std::map<std::string_view, double> seconds_;
};

bool gpu_still_works() {
  try {
    return GuardedMemory(true, 1).damage().empty();
  } catch (const std::exception&) {
    return false;
  }
}

bool is_refusal(const Error& error) {
  const int status = static_cast<int>(error.status());
  return status >= static_cast<int>(Status::kBadParam) &&
         status < static_cast<int>(Status::kInternalError);
}

class Examination {
 public:
  Examination(const Case& test, const runner::Handle& handle) : test_(test), handle_(handle) {
    if (!test.reals_only) trials_.emplace_back(test, Numbers::kIntegers, handle);
    trials_.emplace_back(test, Numbers::kReals, handle);
    stopwatch_.lap("on inputs and references");
  }

  void add(const Choice& choice) {
    std::string faults;
    try {
      faults = examine(choice);
    } catch (const Error& error) {
      if (handle_.on_gpu() && !gpu_still_works()) abandon(test_, choice, error.what());
      if (!handle_.library().is_glassdnn() && is_refusal(error)) {
        refusal_ = error.what();
        return;
      }
      faults = glassdnn::format(" {}", error.what());
    }
    stopwatch_.lap("running and copying");
    checked_ += "checked " + engine_key(test_, choice) + '\n';
    (faults.empty() ? right_ : wrong_) += " " + choice.label();
    if (!faults.empty() && ++failures_ <= kDetailedFailures) {
      details_ += glassdnn::format("\n  candidate {}:{}", choice.label(), faults);
    }
  }

  Verdict verdict() const {
    if (right_.empty() && wrong_.empty()) return {{}, refusal_};
    std::string details = details_;
    for (const Trial& trial : trials_) details += trial.check_inputs();
    const std::string tally = checked_ + stopwatch_.tally();
    if (details.empty()) return {{}, {}, tally};
    return {glassdnn::format("{}\n  engine/variant wrong:{}; right:{}{}", describe(test_), wrong_,
                             right_, details),
            {},
            tally};
  }

 private:
  std::string examine(const Choice& choice) {
    const runner::Prepared prepared = choice.prepare();
    stopwatch_.lap("compiling and loading");
    std::optional<GuardedMemory> workspace;
    if (prepared.workspace_bytes > 0) workspace.emplace(handle_.on_gpu(), prepared.workspace_bytes);
    void* const scratch = workspace ? workspace->data() : nullptr;

    // The first run finds poison in the workspace, and later ones find what it left there.
    for (Trial& trial : trials_) {
      {
        std::optional<Watchdog> watchdog;
        if (handle_.on_gpu()) watchdog.emplace(test_, choice);
        trial.run(prepared.run, scratch);
      }
      stopwatch_.lap("running and copying");
      const std::string faults = trial.check_outputs();
      stopwatch_.lap("comparing");
      if (faults.empty()) continue;
      return glassdnn::format(" with {} inputs{}", &trial == &trials_.back() ? "real" : "integer",
                              faults);
    }
    std::string faults;
    if (handle_.library().is_glassdnn()) {
      faults = trials_.back().check_repeat(prepared.run, scratch);
    }
    const std::string damage = workspace ? workspace->damage() : "";
    return damage.empty() ? faults : glassdnn::format("{}\n    workspace: {}", faults, damage);
  }

  const Case& test_;
  const runner::Handle& handle_;
  std::vector<Trial> trials_;  // The last is on real numbers.
  Stopwatch stopwatch_;
  std::string right_, wrong_, details_, checked_;
  std::string refusal_ = "every candidate is left out";
  int failures_ = 0;
};

}  // namespace

Verdict try_case(const Case& test, const runner::Handle& handle) {
  const bool is_glassdnn = handle.library().is_glassdnn();
  if (!is_glassdnn && !known_difference(test).empty())
    return {{}, std::string(known_difference(test))};
  std::vector<Choice> choices;
  try {
    choices = runner::Runner(handle, test.problem, test.scalars(), test.route).choices();
  } catch (const Error& error) {
    if (!is_glassdnn && is_refusal(error)) return {{}, error.what()};
    return {glassdnn::format("{}\n  {}", describe(test), error.what()), {}};
  }
  if (!is_glassdnn) choices.resize(std::min(choices.size(), kCandidatesOfOtherLibrary));
  choices = sample_of(choices, test.problem);
  // Shards start at different candidates, so that they seldom compile one kernel together.
  std::rotate(choices.begin(), choices.begin() + hash_of(test.problem) % choices.size(),
              choices.end());

  Examination examination(test, handle);
  for (const Choice& choice : choices) {
    const std::string key = engine_key(test, choice);
    if (!is_left_out(key) && !spreads_infinities(test, key)) examination.add(choice);
  }
  return examination.verdict();
}

}  // namespace glassdnn::tests
