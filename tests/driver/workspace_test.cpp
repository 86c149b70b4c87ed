// No candidate asks for more than the problem's own tensors or 64 MiB, or for more than 1 GiB.

#include "cuda/gpu.h"
#include "plan/selection.h"
#include "runner/suites.h"
#include "tests/driver/client.h"

namespace glassdnn::tests {
namespace {

constexpr int64_t kMiB = 1 << 20;

void expect_within_limit(const Problem& problem, int card) {
  int64_t own = 0;
  for (const Use& use : Case{problem}.operands()) own += use.tensor.span_bytes();
  for (const Candidate& candidate : rank_candidates(problem, cuda::gpu_at(card))) {
    EXPECT_LE(candidate.variant.workspace_bytes, std::clamp(own, 64 * kMiB, 1024 * kMiB))
        << candidate.engine->name() << " on card " << card << ": " << to_string(problem);
  }
}

TEST(Workspace, OfSampledConvolutionsAndAttentionIsWithinTheLimit) {
  int64_t problems = 0;
  for (const runner::Suite& suite : runner::sampled_suites(/*seed=*/1)) {
    if (suite.name != "sampled-conv" && suite.name != "sampled-attention") continue;
    problems += std::ssize(suite.workloads);
    for (const Workload& workload : suite.workloads)
      expect_within_limit(workload.problem, /*card=*/0);
  }
  EXPECT_GT(problems, 200);
}

TEST(Workspace, OfLargeProblemsIsWithinTheLimitOnTheSameEngines) {
  for (const auto& [line, engine] : {
           std::pair("conv fwd x=bf16:1x3x24x1008x1792 w=bf16:128x3x3x3x3 pad=1x1x1", "packed"),
           std::pair("conv fwd x=fp16:64x64x512x512 w=fp16:64x64x3x3 pad=1x1", "packed"),
           std::pair("conv dgrad x=fp16:1x64x8192x8192 w=fp16:64x64x3x3 stride=2x2", "packed"),
           std::pair("conv wgrad x=fp16:1x64x4096x4096 w=fp16:64x64x3x3 pad=1x1", "packed"),
           std::pair("conv wgrad x=fp16:301x512x64x64 w=fp16:512x512x3x3 pad=1x1", "packed"),
           std::pair("attention bwd q=bf16:32768x2x16x32", "hopper"),
           std::pair("attention bwd q=bf16:1x64x131072x128 k=bf16:1x8x131072x128", "hopper"),
           std::pair("attention fwd q=bf16:1x1x4096x512", "staged"),
           std::pair("attention fwd q=bf16:3x1x65536x512", "staged"),
       }) {
    const Problem problem = parse_problem(line);
    const Engine& first = *rank_candidates(problem, cuda::gpu_at(0))[0].engine;
    EXPECT_TRUE(first.name().starts_with(engine)) << first.name() << ": " << line;
    for (int card = 0; card < std::ssize(simulated::kCards); ++card) {
      expect_within_limit(problem, card);
      expect_all_launch({problem}, handle_on(card), /*captured=*/card == 0);
    }
  }
}

TEST(Workspace, OfCaffeLeavesAFilterGradientItsSplitK) {
  for (const char* fields :
       {"x=fp32:32x256x28x28 w=fp32:128x256x1x1", "x=fp32:32x64x56x56 w=fp32:192x64x3x3 pad=1x1",
        "x=fp32:128x3x227x227 w=fp32:96x3x11x11 stride=4x4"}) {
    const std::vector<Candidate> candidates =
        rank_candidates(parse_problem(format("conv wgrad {}", fields)), cuda::gpu_at(0));
    const auto first = std::ranges::find_if(
        candidates, [](const Candidate& each) { return each.workspace_bytes() <= 8 * kMiB; });
    EXPECT_GT(candidates.front().workspace_bytes(), 8 * kMiB) << fields;
    EXPECT_GT(first->workspace_bytes(), 0) << fields;
  }
}

}  // namespace
}  // namespace glassdnn::tests
