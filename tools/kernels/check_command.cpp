// Finds what can be known to be wrong with the GPU engines without running them.

#include <algorithm>

#include "base/error.h"
#include "cuda/runtime/embedded.h"
#include "cuda/runtime/nvrtc.h"
#include "kernels/commands.h"
#include "kernels/compilations.h"
#include "kernels/spread.h"
#include "runner/program.h"

namespace glassdnn::kernels {
namespace {

using runner::print_line;

// ctest reports a test with this status as skipped.
constexpr int kSkipped = 77;

void plan_all(const std::vector<Problem>& problems, const Card& card, Compilations& compilations) {
  DescribedGpu gpu(card.description);
  for (const Problem& problem : problems) {
    const std::vector<Candidate> candidates = rank_candidates(problem, gpu);
    const Variant& last = candidates.back().variant;
    // Legacy calls rely on it, and have neither prologues nor totals.
    const auto* convolution = std::get_if<Convolution>(&problem);
    if (convolution != nullptr && convolution->prologue.empty() &&
        !convolution->has_totals(convolution->result()) &&
        (last.workspace_bytes > 0 || last.uses_tensor_cores)) {
      fail(Status::kInternalError, "the {}'s last candidate for {} needs workspace or tensor cores",
           card.name, to_string(problem));
    }
    for (const Candidate& candidate : candidates) compilations.add(problem, candidate, gpu);
  }
}

// Each file is compiled for every architecture. A macro's every value is too, in the tuned kernels
// of the three generations whose code differs, and in the general ones for some architecture.
std::vector<std::string> traits_of(const Compilation& compilation) {
  const int architecture = compilation.target.architecture;
  const std::string& file = compilation.spec.file();
  const int generation = !compilation.is_tuned ? 0
                         : architecture == 75  ? 75
                         : architecture == 90  ? 90
                                               : 80;
  std::vector<std::string> traits{format("{} sm_{}", file, architecture)};
  for (const std::string& definition : compilation.spec.definitions()) {
    traits.push_back(format("{} {} {}", file, generation, definition));
  }
  return traits;
}

// A few compilations that have all the traits between them, chosen greedily.
std::vector<Compilation> covering_sample(const std::vector<Compilation>& all) {
  std::vector<std::vector<std::string>> uncovered(all.size());
  std::ranges::transform(all, uncovered.begin(), traits_of);
  std::vector<Compilation> sample;
  while (true) {
    const auto richest = std::ranges::max_element(uncovered, {}, &std::vector<std::string>::size);
    if (richest == uncovered.end() || richest->empty()) return sample;
    sample.push_back(all[richest - uncovered.begin()]);
    const std::set<std::string> covered(richest->begin(), richest->end());
    for (std::vector<std::string>& traits : uncovered) {
      std::erase_if(traits, [&](const std::string& trait) { return covered.contains(trait); });
    }
  }
}

// A later card's, since that has more of the file's code.
std::vector<Compilation> one_of_each_file(const std::vector<Compilation>& all) {
  std::vector<Compilation> sample;
  std::set<std::string> files;
  for (size_t index = all.size(); index-- > 0;) {
    if (!files.insert(all[index].spec.file()).second) continue;
    sample.push_back(all[index]);
    sample.back().must_be_fast = false;
  }
  return sample;
}

// Returns how many kernel files no problem reaches.
int print_unreached(const std::vector<Compilation>& all) {
  int unreached = 0;
  for (const cuda::SourceFile& source : cuda::embedded_sources()) {
    const std::string_view path = source.path;
    const auto uses = [path](const Compilation& other) { return other.spec.file() == path; };
    if (!path.ends_with(".cu") || std::ranges::any_of(all, uses)) continue;
    print_line(format("FAULT {}: no problem in tools/kernels/spread.cpp selects it", path));
    ++unreached;
  }
  return unreached;
}

}  // namespace

int check_command(std::span<char*> arguments) {
  std::vector<Card> cards = all_cards();
  bool is_wide = false, is_each_file = false;
  std::string match;
  const auto rest = runner::parse_options(
      arguments, "usage: glassdnn-kernels check [OPTION]...",
      {{"arch", "N,N...", "only these architectures",
        [&](const char* value) { cards = parse_cards(value); }},
       {"match", "TEXT", "only kernels whose file and macros contain this",
        [&](const char* value) { match = value; }},
       {"each-file", nullptr, "compile one kernel of each file, and let it be slow: for old NVRTCs",
        [&](const char*) { is_each_file = true; }},
       {"wide", nullptr, "compile every kernel that the problems select, not a sample",
        [&](const char*) { is_wide = true; }}});
  GLASSDNN_REQUIRE(rest.empty(), "check takes no argument such as '{}'", rest[0]);

  std::vector<Problem> problems = common_problems();
  std::ranges::copy(rare_problems(), std::back_inserter(problems));
  Compilations compilations;
  for (const Card& card : cards) plan_all(problems, card, compilations);
  std::vector<Compilation>& all = compilations.list();
  print_line(format("{} problems on {} cards select {} kernels", problems.size(), cards.size(),
                    all.size()));
  int faults = cards.size() == all_cards().size() ? print_unreached(all) : 0;

  if (!cuda::compiler_is_present()) {
    print_line("NVRTC was not found, so nothing was compiled");
    return faults == 0 ? kSkipped : 1;
  }
  const cuda::Nvrtc& compiler = cuda::nvrtc();
  for (const Card& card : cards) {
    const int architecture = card.description.architecture;
    if (std::ranges::count(compiler.architectures, architecture) > 0) continue;
    print_line(format("NVRTC {} does not know the {}: left out", compiler.version, card.name));
    std::erase_if(all,
                  [&](const auto& other) { return other.target.architecture == architecture; });
  }
  std::erase_if(all, [&](const Compilation& compilation) {
    return compilation.spec.compilation().find(match) == std::string::npos;
  });
  GLASSDNN_REQUIRE(!all.empty(), "no kernel is left to compile");

  std::vector<Compilation> chosen = is_each_file ? one_of_each_file(all)
                                    : is_wide    ? all
                                                 : covering_sample(all);
  compile_all(chosen);
  faults += print_faults(chosen);
  print_line(
      format("NVRTC {} compiled {} of them: {} faults", compiler.version, chosen.size(), faults));
  return faults == 0 ? 0 : 1;
}

}  // namespace glassdnn::kernels
