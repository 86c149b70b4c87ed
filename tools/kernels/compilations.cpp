#include "kernels/compilations.h"

#include <algorithm>
#include <climits>

#include "base/error.h"
#include "base/text.h"
#include "problem/problem.h"
#include "runner/program.h"

namespace glassdnn::kernels {
namespace {

// The number that stands before `unit` in `line`, or 0.
int number_before(std::string_view line, std::string_view unit) {
  const size_t end = line.find(unit);
  if (end == std::string_view::npos) return 0;
  line = line.substr(0, end);
  return static_cast<int>(parse_integer(line.substr(line.rfind(' ') + 1)));
}

std::vector<Usage> read_usage(std::string_view ptxas_log) {
  std::vector<Usage> usage;
  for (const std::string_view line : split(ptxas_log, '\n')) {
    if (line.find("Compiling entry function '") != std::string_view::npos) {
      usage.push_back({std::string(split(line, '\'')[1])});
    } else if (!usage.empty()) {
      // The lines of functions that were not inlined count toward their kernel.
      usage.back().stack_bytes += number_before(line, " bytes stack frame");
      usage.back().spilled_bytes += number_before(line, " bytes spill stores");
      if (line.find(": Used ") != std::string_view::npos) {
        usage.back().registers = number_before(line, " registers");
        usage.back().static_shared_bytes = number_before(line, " bytes smem");
      }
    }
  }
  return usage;
}

bool fits_grid_limits(const cuda::LaunchShape& launch, int architecture) {
  const auto [across, down, deep] = launch.grid;
  return std::min({across, down, deep}) >= 1 && across <= INT_MAX &&
         std::max(down, deep) <= 65535 && launch.threads <= 1024 &&
         (launch.cluster == 1 || architecture >= 90);
}

}  // namespace

std::vector<std::string> Compilation::faults() const {
  if (!failure.empty()) return {failure};
  std::vector<std::string> faults;
  for (const auto& [function, free_bytes] : functions) {
    const auto found = std::ranges::find(usage, function, &Usage::function);
    if (found == usage.end()) {
      faults.push_back(format("there is no kernel {}", function));
    } else if (found->static_shared_bytes > free_bytes) {
      faults.push_back(format("{} needs {} bytes of shared memory too many", function,
                              found->static_shared_bytes - free_bytes));
    } else if (must_be_fast && is_tuned && found->spilled_bytes > 0) {
      faults.push_back(format("{} spills {} bytes", function, found->spilled_bytes));
    } else if (must_be_fast && is_tuned && found->stack_bytes > 0) {
      faults.push_back(format("{} keeps {} bytes on the stack", function, found->stack_bytes));
    }
  }
  if (!must_be_fast) return faults;
  // ptxas warns of a loss for serialized wgmma, and for a setmaxnreg that it ignores.
  for (const std::string_view line : split(compiled.log, '\n')) {
    const auto has = [line](const char* text) { return line.find(text) != line.npos; };
    if (has("Potential Performance Loss") || has("): warning #")) faults.emplace_back(line);
  }
  return faults;
}

std::set<size_t> Compilations::add(const Problem& problem, const Candidate& candidate,
                                   DescribedGpu& gpu) {
  const int architecture = gpu.description().architecture;
  const auto user = [&] {
    return format("{} variant {} for {}", candidate.engine->name(), candidate.variant.number,
                  to_string(problem));
  };
  try {
    cuda::dry_run(candidate.prepare(problem, gpu));
  } catch (const Error& error) {
    fail(error.status(), "sm_{}: planning {}: {}", architecture, user(), error.what());
  }
  std::set<size_t> needed;
  for (const cuda::KernelSpec& spec : gpu.take_kernels()) {
    const auto [entry, is_new] =
        indices_.try_emplace({architecture, spec.compilation()}, list_.size());
    if (is_new) list_.push_back({spec, {architecture}, user()});
    Compilation& compilation = list_[entry->second];
    const int limit = gpu.description().shared_bytes_per_block;
    int& free_bytes = compilation.functions.try_emplace(spec.function(), limit).first->second;
    for (const cuda::LaunchShape& launch : gpu.take_launches(spec)) {
      if (!fits_grid_limits(launch, architecture) || launch.shared_bytes > limit) {
        fail(Status::kInternalError, "sm_{}: {} launches {} beyond the card's limits", architecture,
             user(), spec.function());
      }
      free_bytes = std::min(free_bytes, limit - launch.shared_bytes);
    }
    // A general kernel stays one when a tuned engine borrows it.
    compilation.is_tuned |=
        candidate.engine->tier() != Tier::kGeneral && !spec.function().starts_with("general_");
    needed.insert(entry->second);
  }
  return needed;
}

void compile_all(std::span<Compilation> list) {
  runner::for_each_in_parallel(list.size(), [list](size_t index, int /*worker*/) {
    Compilation& compilation = list[index];
    try {
      compilation.compiled = cuda::compile(compilation.spec, compilation.target);
      compilation.usage = read_usage(compilation.compiled.log);
    } catch (const Error& error) {
      if (error.status() != Status::kCompilationFailed) throw;
      compilation.failure = error.what();
    }
  });
}

int print_faults(std::span<const Compilation> list) {
  constexpr int kShownPerFile = 3;
  std::map<std::string, int> counts;
  for (const Compilation& compilation : list) {
    const std::vector<std::string> faults = compilation.faults();
    if (faults.empty() || ++counts[compilation.spec.file()] > kShownPerFile) continue;
    runner::print_line(format("FAULT sm_{} {}\n  needed by {}", compilation.target.architecture,
                              compilation.spec.compilation(), compilation.first_user));
    for (const std::string& fault : faults) runner::print_line("  " + fault);
  }
  int total = 0;
  for (const auto& [file, count] : counts) {
    total += count;
    if (count <= kShownPerFile) continue;
    runner::print_line(format("FAULT {} more of {}", count - kShownPerFile, file));
  }
  return total;
}

std::vector<Candidate> all_candidates(const Problem& problem, const Device& device) {
  std::vector<Candidate> candidates;
  for (const Engine* engine : device.engines()) {
    if (!engine->handles(problem) || engine->tier() > settings().tier) continue;
    for (const Variant& variant : engine->offer(problem, device.description()).variants) {
      candidates.push_back({engine, variant});
    }
  }
  return candidates;
}

}  // namespace glassdnn::kernels
