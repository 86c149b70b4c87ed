#include "report.h"

#include <algorithm>
#include <map>

#include "machine.h"
#include "runner/program.h"

namespace glassdnn::bench {
namespace {

using runner::print_line;
using Time = double Score::*;

std::string figure(double value, int decimals = 1) {
  return value > 0 && std::isfinite(value) ? format("{:.{}f}", value, decimals) : "-";
}

std::string time_text(const CandidatePlan* candidate) {
  if (candidate == nullptr) return "-";
  if (!candidate->fault.empty()) return "FAULT";
  return (candidate->was_replayed ? "" : "~") + figure(candidate->microseconds);
}

std::string megabytes(size_t bytes) {
  return bytes == 0 ? "0" : format("{:.2f}", static_cast<double>(bytes) / (1 << 20));
}

// The figures, by column. Those about the host and the peer are left out unless asked for.
struct Row {
  std::string time, peer, speedup, floor, host, peer_host, workspace, engine, error, count, problem;
};

void print_row(const Row& row, const Options& options) {
  const bool has_peer = !options.peer.empty();
  std::string line = format("{:>9}", row.time);
  if (has_peer) line += format(" {:>9} {:>7}", row.peer, row.speedup);
  line += format(" {:>8}", row.floor);
  if (options.host_time) line += format(" {:>7}", row.host);
  if (options.host_time && has_peer) line += format(" {:>9}", row.peer_host);
  print_line(format("{} {:>7} {:>8} {:>7} {:>5}  {}", line, row.workspace, row.engine, row.error,
                    row.count, row.problem));
}

void print_candidates(const Benchmark& benchmark, const Score& score, const Options& options) {
  std::string line = to_string(benchmark.inputs.problem) + " |";
  for (const CandidatePlan& candidate : benchmark.ours) {
    line += format(" {}:{}", candidate.label, time_text(&candidate));
  }
  line += format(" | floor:{} MiB:{}", figure(score.floor), megabytes(score.workspace_bytes));
  if (!options.peer.empty()) line += format(" peer:{}", time_text(fastest(benchmark.peers)));
  if (options.host_time) {
    line += format(" host:{} peer_host:{}", figure(score.host), figure(score.peer_host));
  }
  print_line(line);
}

// Over the problems that have both times. NaN if there are none.
double ratio(const runner::Suite& suite, std::span<const Score> scores, Time above, Time below) {
  double total_above = 0;
  double total_below = 0;
  double logarithms = 0;
  double problems = 0;
  for (const Score& score : scores) {
    if (score.*above == 0 || score.*below == 0) continue;
    total_above += static_cast<double>(score.count) * score.*above;
    total_below += static_cast<double>(score.count) * score.*below;
    logarithms += std::log(score.*above / score.*below);
    ++problems;
  }
  return suite.is_network ? total_above / total_below : std::exp(logarithms / problems);
}

void print_total(const runner::Suite& suite, std::span<const Score> scores, Time time,
                 const char* whose, const Options& options) {
  double total = 0;
  int timed = 0;
  int compared = 0;
  for (const Score& score : scores) {
    if (score.*time == 0) continue;
    total += static_cast<double>(score.count) * score.*time;
    ++timed;
    if (score.peer > 0) ++compared;
  }
  std::string line = format("{}: {} take {:.3f} ms on {} of {} problems, {}x the floor's time",
                            suite.name, whose, total / 1000, timed, scores.size(),
                            figure(ratio(suite, scores, time, &Score::floor), 2));
  if (!options.peer.empty()) {
    line += format(", {}x the peer's speed", figure(ratio(suite, scores, &Score::peer, time), 2));
    if (compared < timed) line += format(" on the {} that it solved", compared);
  }
  print_line(line);
}

// How the problems fare against the peer one by one, and each kind's score if there are several.
void print_breakdown(const runner::Suite& suite, std::span<const Score> scores) {
  constexpr double kBehind = 0.95;  // Anything closer is within the noise of a measurement.
  std::map<std::string, std::vector<Score>> kinds;
  double slowest = INFINITY;
  std::string worst;
  int compared = 0;
  int behind = 0;
  for (size_t index = 0; index < scores.size(); ++index) {
    const Score& score = scores[index];
    if (score.first == 0 || score.peer == 0) continue;
    const std::string line = to_string(suite.workloads[index].problem);
    kinds[line.substr(0, line.find(' '))].push_back(score);
    const double speedup = score.peer / score.first;
    ++compared;
    if (speedup < kBehind) ++behind;
    if (speedup < slowest) std::tie(slowest, worst) = std::pair(speedup, line);
  }
  if (compared == 0) return;
  print_line(format("{}: the lowest speedup is {:.3g}, on {}", suite.name, slowest, worst));
  std::string line = format("{}: {} of {} problems ({:.0f}%) are under {}x the peer's speed",
                            suite.name, behind, compared, 100.0 * behind / compared, kBehind);
  if (kinds.size() == 1) kinds.clear();
  for (const auto& [kind, part] : kinds) {
    line += format(", {} has {}", kind, figure(ratio(suite, part, &Score::peer, &Score::first), 2));
  }
  print_line(line);
}

std::string median_text(std::span<const Score> scores, Time time) {
  std::vector<double> times;
  for (const Score& score : scores) {
    if (score.*time > 0) times.push_back(score.*time);
  }
  return times.empty() ? "-" : figure(median(times));
}

}  // namespace

Score score_of(const Benchmark& benchmark, double floor) {
  Score score{.is_done = true, .count = benchmark.count, .floor = floor};
  for (const CandidatePlan& candidate : benchmark.ours)
    score.faults += candidate.fault.empty() ? 0 : 1;
  if (const CandidatePlan& first = benchmark.ours[0]; first.fault.empty()) {
    score.first = first.microseconds;
    score.host = first.host_microseconds;
    score.workspace_bytes = first.prepared.workspace_bytes;
  }
  if (const CandidatePlan* best = fastest(benchmark.ours)) score.best = best->microseconds;
  if (const CandidatePlan* peer = fastest(benchmark.peers)) {
    score.peer = peer->microseconds;
    score.peer_host = peer->host_microseconds;
  }
  return score;
}

void print_heading(const runner::Suite& suite, const Options& options) {
  print_line(format("# {}", suite.name));
  if (options.all_candidates) return;
  print_row({"us", "peer us", "speedup", "floor us", "host us", "peer host", "MiB", "engine",
             "error", "count", "problem"},
            options);
}

void print_benchmark(const Benchmark& benchmark, const Score& score, const Options& options) {
  const CandidatePlan& first = benchmark.ours[0];
  if (options.all_candidates) {
    print_candidates(benchmark, score, options);
  } else {
    print_row({time_text(&first), time_text(fastest(benchmark.peers)),
               figure(score.peer / score.first, 2), figure(score.floor), figure(score.host),
               figure(score.peer_host), megabytes(score.workspace_bytes), first.label,
               first.fault.empty() ? format("{:.1e}", first.error) : "-",
               format("{}", benchmark.count), to_string(benchmark.inputs.problem)},
              options);
  }
  for (const CandidatePlan& candidate : benchmark.ours) {
    if (candidate.fault.empty()) continue;
    print_line(format("  FAULT {}: {}", candidate.label, candidate.fault));
  }
  if (!benchmark.peers.empty() && score.peer == 0) {
    print_line(format("  the peer has no result: {}", benchmark.peers[0].fault));
  }
}

void print_summary(const runner::Suite& suite, std::span<const Score> scores,
                   const Options& options) {
  print_total(suite, scores, &Score::first, "the first choices", options);
  if (options.all_candidates) {
    print_total(suite, scores, &Score::best, "the best candidates", options);
  }
  if (!options.peer.empty()) print_breakdown(suite, scores);
  int faults = 0;
  size_t workspace_bytes = 0;
  for (const Score& score : scores) {
    faults += score.faults;
    workspace_bytes = std::max(workspace_bytes, score.workspace_bytes);
  }
  std::string line = format("{}: {} faults, at most {} MiB of workspace", suite.name, faults,
                            megabytes(workspace_bytes));
  if (options.host_time) {
    line += format(", a median of {} us on the host", median_text(scores, &Score::host));
    if (!options.peer.empty()) line += format(" (peer {})", median_text(scores, &Score::peer_host));
  }
  print_line(line);
}

}  // namespace glassdnn::bench
