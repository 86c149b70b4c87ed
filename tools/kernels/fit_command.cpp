// Fits the constants of plan/gemm_cost.cpp to the output of `glassdnn bench --candidates`.

#include <algorithm>
#include <cmath>
#include <fstream>
#include <map>

#include "base/error.h"
#include "base/text.h"
#include "kernels/commands.h"
#include "kernels/described_gpu.h"
#include "plan/selection.h"
#include "problem/problem.h"
#include "runner/program.h"

namespace glassdnn::kernels {
namespace {

using runner::print_line;

constexpr std::array<std::string_view, 6> kFamilyNames{
    "", "FMA", "mma.sync", "wgmma GEMM", "wgmma convolution", "wgmma filter gradient"};
constexpr std::array kConstants{&GemmCosts::launch_microseconds,
                                &GemmCosts::split_k_microseconds,
                                &GemmCosts::cycles_per_microsecond,
                                &GemmCosts::multiply_add,
                                &GemmCosts::shared_byte,
                                &GemmCosts::line,
                                &GemmCosts::step,
                                &GemmCosts::result,
                                &GemmCosts::tile,
                                &GemmCosts::idle_share,
                                &GemmCosts::step_stall,
                                &GemmCosts::latency};
static_assert(sizeof(GemmCosts) == kConstants.size() * sizeof(double));

struct Timing {
  GemmWork work;
  double microseconds;
};
// The variants of one family for one problem.
using Rivals = std::vector<Timing>;

// A line is "PROBLEM | ENGINE/VARIANT:MICROSECONDS... | ...". Others are passed over.
void read_line(std::string_view line, const Device& gpu,
               std::map<GemmFamily, std::vector<Rivals>>& all) {
  const auto columns = split(line, '|');
  if (columns.size() < 2 || line.starts_with('#')) return;
  const Problem problem = parse_problem(columns[0]);
  std::map<std::string, GemmWork, std::less<>> works;
  for (const Engine* engine : gpu.engines()) {
    if (!engine->handles(problem)) continue;
    for (const Variant& variant : engine->offer(problem, gpu.description()).variants) {
      works[format("{}/{}", engine->number(), variant.number)] = variant.work;
    }
  }
  std::map<GemmFamily, Rivals> families;
  for (const std::string_view entry : split(columns[1], ' ')) {
    const auto parts = split(entry, ':');
    const auto found = parts.size() == 2 ? works.find(parts[0]) : works.end();
    if (found == works.end() || parts[1] == "FAULT" || found->second.family == GemmFamily::kNone)
      continue;
    // A time that was taken only once is marked as rough.
    const std::string_view time = parts[1].substr(parts[1].starts_with('~') ? 1 : 0);
    families[found->second.family].push_back({found->second, parse_real(time)});
  }
  for (const auto& [family, rivals] : families) {
    if (rivals.size() > 1) all[family].push_back(rivals);
  }
}

struct Quality {
  double error;  // The root mean square of log(predicted / measured), mostly about each problem's
                 // mean.
  double loss;   // In percent: the geometric mean of the chosen variant's time over the best one's.
};

Quality quality_of(const GemmCosts& costs, std::span<const Rivals> problems,
                   const DeviceDescription& device) {
  // The order of the variants matters most, and the times only against other engines' steps.
  constexpr double kWeightOfMean = 0.1;
  double squares = 0, losses = 0;
  for (const Rivals& rivals : problems) {
    const double best = std::ranges::min(rivals, {}, &Timing::microseconds).microseconds;
    double weights = 0, sum = 0, sum_of_squares = 0, least = HUGE_VAL, chosen = 0;
    for (const auto& [work, measured] : rivals) {
      const double predicted = predict_microseconds(work, costs, device);
      const double weight = std::pow(best / measured, 4), error = std::log(predicted / measured);
      weights += weight;
      sum += weight * error;
      sum_of_squares += weight * error * error;
      if (predicted < least) std::tie(least, chosen) = std::pair(predicted, measured);
    }
    squares += sum_of_squares / weights - (1 - kWeightOfMean) * std::pow(sum / weights, 2);
    losses += std::log(chosen / best);
  }
  const auto count = static_cast<double>(problems.size());
  return {std::sqrt(squares / count), 100 * std::expm1(losses / count)};
}

// Coordinate descent by ever smaller factors. Constants of 0 stay 0.
GemmCosts fitted(GemmCosts costs, std::span<const Rivals> problems, int64_t rounds,
                 const DeviceDescription& device) {
  double error = quality_of(costs, problems, device).error;
  for (int64_t round = 0; round < rounds; ++round) {
    const double factor = 1 + 0.3 / (1 + static_cast<double>(round) / 4);
    for (const auto constant : kConstants) {
      for (const double change : {factor, 1 / factor}) {
        GemmCosts trial = costs;
        trial.*constant *= change;
        const double own = quality_of(trial, problems, device).error;
        if (own < error) std::tie(costs, error) = std::pair(trial, own);
      }
    }
  }
  return costs;
}

}  // namespace

int fit_command(std::span<char*> arguments) {
  int64_t rounds = 60;
  double most_loss = HUGE_VAL;
  const auto files = runner::parse_options(
      arguments, "usage: glassdnn-kernels fit [OPTION]... FILE...",
      {{"rounds", "N", "of the search; 0 only rates today's constants",
        [&](const char* value) { rounds = parse_integer(value); }},
       {"most-loss", "PERCENT", "fail if today's constants lose more in some family",
        [&](const char* value) { most_loss = parse_real(value); }}});
  const DescribedGpu gpu(card_of(90).description);
  const DeviceDescription& device = gpu.description();
  std::map<GemmFamily, std::vector<Rivals>> all;
  for (const auto& path : files) {
    std::ifstream file{std::string(path)};
    GLASSDNN_REQUIRE(file.is_open(), "{} cannot be read", path);
    for (std::string line; std::getline(file, line);) read_line(line, gpu, all);
  }
  GLASSDNN_REQUIRE(!all.empty(), "no file has the times of two variants of one problem");

  int status = 0;
  for (const auto& [family, problems] : all) {
    const GemmCosts& today = costs_of(family);
    const Quality now = quality_of(today, problems, device);
    print_line(format("{}, {} problems: error {:.3f}, loss {:.1f}%",
                      kFamilyNames.at(static_cast<size_t>(family)), problems.size(), now.error,
                      now.loss));
    if (now.loss > most_loss) status = 1;
    if (rounds == 0 || problems.size() < 2) continue;
    // Each half is rated by a fit to the other, as problems that the fit has not seen.
    std::array<std::vector<Rivals>, 2> halves;
    for (size_t index = 0; index < problems.size(); ++index)
      halves.at(index % 2).push_back(problems[index]);
    const auto unseen = [&](size_t half) {
      return quality_of(fitted(today, halves.at(1 - half), rounds, device), halves.at(half), device)
          .loss;
    };
    const GemmCosts costs = fitted(today, problems, rounds, device);
    const Quality fit = quality_of(costs, problems, device);
    std::string row;
    for (const auto constant : kConstants)
      row += format("{}{:.4g}", row.empty() ? "" : ", ", costs.*constant);
    print_line(
        format("  fitted: error {:.3f}, loss {:.1f}%, or {:.1f}% on unseen problems\n  {{{}}},",
               fit.error, fit.loss, (unseen(0) + unseen(1)) / 2, row));
  }
  return status;
}

}  // namespace glassdnn::kernels
