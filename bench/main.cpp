// glassdnn-bench: checks and times problems, beside another cuDNN library and the hardware floor.

#include <dlfcn.h>

#include <algorithm>
#include <filesystem>

#include "base/error.h"
#include "base/text.h"
#include "evaluator.h"
#include "gpu_machine.h"
#include "measures.h"
#include "report.h"
#include "runner/program.h"

namespace glassdnn::bench {
namespace {

using runner::print_line;

constexpr const char* kProgram = "glassdnn-bench";

// A suite, and its results so far. Those outlive a crash of the measuring process.
struct Entry {
  runner::Suite suite;
  std::span<Score> scores;
};

std::optional<runner::Library> open_peer(const std::string& path) {
  if (path.empty()) return std::nullopt;
  GLASSDNN_REQUIRE(dlsym(RTLD_DEFAULT, "cudnnCreate") == nullptr,
                   "a cuDNN library is preloaded, and would take the peer's calls: do not use "
                   "LD_PRELOAD or `glassdnn run` with a peer");
  // By a path, because a bare libcudnn.so.9 would be the library that is already open.
  const std::filesystem::path file = std::filesystem::absolute(path);
  return runner::Library(std::filesystem::is_directory(file) ? file / "libcudnn.so.9" : file);
}

std::string title_of(const runner::Library& library) {
  return format("{} {} at {}", library.is_glassdnn() ? "glassdnn with API" : "cuDNN",
                library.cudnnGetVersion(), library.path());
}

class Session {
 public:
  Session(const Options& options, Supervisor& supervisor)
      : options_(options),
        library_(std::filesystem::absolute(options.library)),
        peer_(open_peer(options.peer)),
        machine_(open_machine()),
        copy_rate_(machine_->measure_copy_rate()),
        evaluator_(*machine_, supervisor, options) {}

  void print_setting() const {
    print_line(format("# {} on {}", title_of(library_), machine_->name()));
    if (peer_) print_line(format("# peer: {}", title_of(*peer_)));
    const double peak = machine_->peak_rate(DataType::kFloat16, false);
    print_line(format(
        "# floor: a measured copy ({:.0f} GB/s){}", copy_rate_ / 1e3,
        peak == 0 ? "" : format(", and the nominal peak ({:.0f} TFLOP/s in fp16)", peak / 1e6)));
  }

  // What `glassdnn profile` reads: BYTES OPERATIONS FLOOR COPY_RATE PEAK_RATE | PROBLEM, in
  // microseconds. The peak is 0 where it is unknown.
  void print_floors(const runner::Suite& suite) const {
    for (const Workload& workload : suite.workloads) {
      const Inputs inputs(workload.problem);
      const auto [type, allows_tf32, flops] = products_of(inputs.problem);
      print_line(format("{} {:.0f} {:.6g} {:.0f} {:.0f} | {}", inputs.bytes_moved(), flops,
                        floor_of(inputs), copy_rate_, machine_->peak_rate(type, allows_tf32),
                        to_string(inputs.problem)));
    }
  }

  // Continues with the first problem that has no score.
  void run(const Entry& entry) {
    size_t next = std::ranges::count(entry.scores, true, &Score::is_done);
    if (next == entry.scores.size()) return;
    print_heading(entry.suite, options_);
    for (Benchmark& benchmark :
         prepare_benchmarks(std::span(entry.suite.workloads).subspan(next), library_,
                            peer_ ? &*peer_ : nullptr, options_, machine_->is_gpu())) {
      evaluator_.evaluate(benchmark);
      entry.scores[next] = score_of(benchmark, floor_of(benchmark.inputs));
      print_benchmark(benchmark, entry.scores[next++], options_);
    }
    print_summary(entry.suite, entry.scores, options_);
  }

 private:
  std::unique_ptr<Machine> open_machine() const {
    const bool on_gpu = runner::Handle(library_).on_gpu();
    GLASSDNN_REQUIRE(on_gpu || !peer_ || peer_->is_glassdnn(),
                     "the peer needs a GPU, but glassdnn runs on the CPU: use --peer ''");
    return on_gpu ? open_gpu() : open_cpu();
  }

  double floor_of(const Inputs& inputs) const {
    const double moving = static_cast<double>(inputs.bytes_moved()) / copy_rate_;
    const auto [type, allows_tf32, flops] = products_of(inputs.problem);
    const double rate = flops == 0 ? 0 : machine_->peak_rate(type, allows_tf32);
    return rate == 0 ? moving : std::max(moving, flops / rate);
  }

  const Options& options_;
  runner::Library library_;
  std::optional<runner::Library> peer_;
  std::unique_ptr<Machine> machine_;
  double copy_rate_;
  Evaluator evaluator_;
};

int measure(const std::vector<Entry>& entries, const Options& options, Supervisor& supervisor) {
  Session session(options, supervisor);
  session.print_setting();
  bool has_faults = false;
  for (const Entry& entry : entries) {
    session.run(entry);
    for (const Score& score : entry.scores) has_faults |= score.faults > 0;
  }
  return has_faults ? 1 : 0;
}

std::string variable_or(const char* name, const std::string& otherwise) {
  const char* value = std::getenv(name);
  return value == nullptr || *value == '\0' ? otherwise : value;
}

std::string usage() {
  std::string text = "usage: glassdnn bench [OPTION]... 'PROBLEM LINE'|SUITE|FILE...\n\nsuites:";
  for (const runner::Suite& suite : runner::named_suites()) text += " " + suite.name;
  return text;
}

int run(std::span<char*> arguments) {
  const auto root = std::filesystem::canonical("/proc/self/exe").parent_path().parent_path();
  Options options{.library = variable_or("GLASSDNN_LIBRARY", root / "lib/libcudnn.so.9"),
                  .peer = variable_or("GLASSDNN_BENCH_PEER", "")};
  std::vector<std::string> matches;
  int64_t seed = 0;
  bool lists = false;
  bool lists_floors = false;
  const auto rest = runner::parse_options(
      arguments, usage().c_str(),
      {{"match", "TEXT", "only problems whose line contains this (and every other --match)",
        [&](const char* value) { matches.emplace_back(value); }},
       {"seed", "N", "which problems the sampled suites draw (default 0)",
        [&](const char* value) { seed = parse_integer(value); }},
       {"list", nullptr, "print the problems as a file, and run nothing",
        [&](const char*) { lists = true; }},
       {"floors", nullptr, "print each problem's bytes, operations and floor, and run nothing",
        [&](const char*) { lists_floors = true; }},
       {"peer", "PATH", "another libcudnn.so.9 to time (default: $GLASSDNN_BENCH_PEER)",
        [&](const char* value) { options.peer = value; }},
       {"peer-candidates", "N", "how many of the peer's plans to try (default 10)",
        [&](const char* value) { options.peer_candidates = parse_count(value); }},
       {"candidates", nullptr, "check and time every candidate, not only the first choice",
        [&](const char*) { options.all_candidates = true; }},
       {"skip", "ENGINE", "leave out the candidates of our engine with this number",
        [&](const char* value) { options.skipped.push_back(parse_integer(value)); }},
       {"host-time", nullptr, "also measure the host's time for one call",
        [&](const char*) { options.host_time = true; }},
       {"legacy", nullptr, "use the legacy convolution calls and plain batch norm",
        [&](const char*) { options.route = runner::Route::kLegacy; }},
       {"timeout", "SECONDS", "when a candidate on a GPU counts as hung (default 10)",
        [&](const char* value) { options.timeout = parse_count(value); }}});
  GLASSDNN_REQUIRE(!rest.empty(), "nothing to run\n{}", usage());

  std::vector<Entry> entries;
  for (runner::Suite& suite : runner::suites_from_arguments(rest, seed)) {
    for (const std::string& match : matches) {
      std::erase_if(suite.workloads, [&](const Workload& workload) {
        return to_string(workload.problem).find(match) == std::string::npos;
      });
    }
    if (suite.workloads.empty()) continue;
    entries.push_back({suite, shared_array<Score>(suite.workloads.size())});
  }
  GLASSDNN_REQUIRE(!entries.empty(), "no problem matches");
  if (lists) {
    for (const Entry& entry : entries) {
      for (const auto& [problem, count] : entry.suite.workloads) {
        print_line(format("{} {}", count, to_string(problem)));
      }
    }
    return 0;
  }
  Supervisor supervisor;
  if (lists_floors) {
    options.peer.clear();
    const Session session(options, supervisor);
    session.print_setting();
    print_line("# bytes, operations, floor us, bytes per us, operations per us");
    for (const Entry& entry : entries) session.print_floors(entry.suite);
    return 0;
  }
  return supervisor.run([&] {
    return runner::run_program(kProgram, [&] { return measure(entries, options, supervisor); });
  });
}

}  // namespace
}  // namespace glassdnn::bench

int main(int argc, char** argv) {
  using namespace glassdnn;
  return runner::run_program(bench::kProgram, [&] { return bench::run({argv, argv + argc}); });
}
