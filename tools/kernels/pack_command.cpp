// Builds the pack of compiled kernels that a release embeds.

#include <algorithm>
#include <numeric>

#include "base/error.h"
#include "base/text.h"
#include "cuda/runtime/kernel_pack.h"
#include "cuda/runtime/nvrtc.h"
#include "kernels/commands.h"
#include "kernels/compilations.h"
#include "kernels/spread.h"
#include "runner/program.h"
#include "runner/suites.h"

namespace glassdnn::kernels {
namespace {

// `limit` kernels of the first choices: those of the first `essential` problems, then the most
// used.
std::vector<Compilation> most_used(const std::vector<Problem>& problems, size_t essential,
                                   const Card& card, size_t limit) {
  DescribedGpu gpu(card.description);
  Compilations compilations;
  std::vector<std::set<size_t>> needs(problems.size());
  std::ranges::transform(problems, needs.begin(), [&](const Problem& problem) {
    return compilations.add(problem, rank_candidates(problem, gpu).front(), gpu);
  });
  std::vector<size_t> uses(compilations.list().size());
  for (size_t problem = 0; problem < needs.size(); ++problem) {
    for (const size_t index : needs[problem]) uses[index] += problem < essential ? needs.size() : 1;
  }
  std::vector<size_t> order(uses.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](size_t index) { return uses[index]; });
  order.resize(std::min(limit, order.size()));

  const std::set<size_t> kept(order.begin(), order.end());
  const auto served = std::ranges::count_if(
      needs, [&](const std::set<size_t>& need) { return std::ranges::includes(kept, need); });
  runner::print_line(format("{}: {} of {} kernels serve {} of {} problems", card.name, kept.size(),
                            uses.size(), served, problems.size()));
  std::vector<Compilation> chosen;
  chosen.reserve(kept.size());
  for (const size_t index : kept) chosen.push_back(compilations.list()[index]);
  return chosen;
}

}  // namespace

int pack_command(std::span<char*> arguments) {
  std::vector<Card> cards = all_cards();
  std::string output;
  int limit = 256;
  bool allows_any_compiler = false;
  const auto rest = runner::parse_options(
      arguments,
      "usage: glassdnn-kernels pack --output FILE [OPTION]... ['PROBLEM LINE'|SUITE|FILE]...\n\n"
      "Without problems, it takes the common layers of ordinary networks.",
      {{"output", "FILE", "where to write the pack", [&](const char* value) { output = value; }},
       {"arch", "N,N...", "only these architectures",
        [&](const char* value) { cards = parse_cards(value); }},
       {"kernels", "N", "at most this many for each architecture, the most used (default 256)",
        [&](const char* value) { limit = parse_count(value); }},
       {"any-nvrtc", nullptr, "accept an NVRTC whose output CUDA 12 drivers cannot load",
        [&](const char*) { allows_any_compiler = true; }}});
  GLASSDNN_REQUIRE(!output.empty(), "--output is missing");
  for (const Card& card : cards) {
    const std::string& version = cuda::nvrtc(card.description.architecture).version;
    GLASSDNN_REQUIRE(allows_any_compiler || version.starts_with("12."),
                     "CUDA 12 drivers cannot load the output of NVRTC {}: point GLASSDNN_NVRTC at "
                     "libnvrtc.so.12, or pass --any-nvrtc",
                     version);
  }

  std::vector<Problem> problems = rest.empty() ? common_problems() : std::vector<Problem>();
  for (const runner::Suite& suite : runner::suites_from_arguments(rest)) {
    for (const Workload& workload : suite.workloads) problems.push_back(workload.problem);
  }
  const size_t essential = rest.empty() ? essential_problems().size() : 0;
  std::vector<Compilation> chosen;
  for (const Card& card : cards) {
    std::ranges::move(most_used(problems, essential, card, limit), std::back_inserter(chosen));
  }
  compile_all(chosen);
  // A kernel that spills would do so too when compiled on first use, so it is packed all the same.
  for (Compilation& compilation : chosen) compilation.is_tuned = false;
  if (print_faults(chosen) > 0) return 1;

  std::string pack;
  for (const Compilation& compilation : chosen) {
    cuda::append_to_pack(pack, cuda::compilation_key(compilation.spec, compilation.target),
                         compilation.compiled.image);
  }
  runner::write_file(output, pack);
  runner::print_line(format("wrote {} bytes to {}", pack.size(), output));
  return 0;
}

}  // namespace glassdnn::kernels
