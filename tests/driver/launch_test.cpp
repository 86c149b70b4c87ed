// Every candidate of every engine keeps to the driver's limits, on each card and at any size.

#include <climits>

#include "base/error.h"
#include "cuda/gpu.h"
#include "glassdnn.h"
#include "tests/driver/client.h"
#include "tests/random/cases.h"
#include "tests/support/environment.h"

namespace glassdnn::tests {
namespace {

// Of a stepwise engine, which would take minutes to enqueue.
bool has_many_launches(const Problem& problem) {
  const auto* rnn = std::get_if<Rnn>(&problem);
  return rnn != nullptr && rnn->steps > 1000;
}

void expect_random_problems_to_launch(int64_t first, int64_t count) {
  for (int64_t seed = first; seed < first + count; ++seed) {
    // Half go to the H100, which has the most engines.
    const auto card = static_cast<int>(seed % 2 == 0 ? 0 : 1 + seed / 2 % 5);
    SCOPED_TRACE(format("on sm_{}, with GLASSDNN_TEST_SEED={} GLASSDNN_TEST_RANDOM=1",
                        simulated::kCards[card].architecture, seed));
    const Case test = random_case(seed, seed % 3 == 0 ? Size::kMedium : Size::kHuge);
    if (!has_many_launches(test.problem)) expect_all_launch(test, handle_on(card), seed % 7 == 0);
  }
}

TEST(Launches, OfRandomProblemsAreValidAndCanBeCaptured) {
  expect_random_problems_to_launch(integer_variable("GLASSDNN_TEST_SEED", 0),
                                   integer_variable("GLASSDNN_TEST_RANDOM", 1500));
  EXPECT_EQ(simulated::machine().allocations, 0);
}

using LaunchesDeathTest = FreshProcess;

TEST_F(LaunchesDeathTest, AreValidWithALimitOfTwoMultiprocessors) {
  const auto launch = [] {
    set_variable("GLASSDNN_MULTIPROCESSORS", "2");
    expect_random_problems_to_launch(0, 500);
    GLASSDNN_REQUIRE(!HasFailure(), "a launch was refused");
    const int count = cuda::gpu_at(0).description().multiprocessors;
    GLASSDNN_REQUIRE(count == 2, "engines plan for {} multiprocessors", count);
  };
  EXPECT_EXIT(exit_after(launch), testing::ExitedWithCode(0), "");
}

TEST(Launches, OfProblemsThatOthersRefuseAreValid) {
  for (const char* line : {
           "batch_norm train x=fp16:70x32x100x100x100",
           "batch_norm bwd x=fp16:70x32x100x100x100:nhwc",
           "conv fwd x=bf16:1x16x124x1282x722 w=bf16:16x16x1x3x3 pad=0x1x1",
           "pooling fwd x=fp32:65536x1x2x512 window=2x2 mode=average",
           "pooling bwd x=fp32:65536x1x2x512 window=2x2 mode=average",
           "ctc x=fp32:700x2x400 dx=fp32:700x2x400 labels=300 softmax=1",
           "conv dgrad x=fp32:16x1x109000 w=fp32:1000x1x10000 stride=1000",
       }) {
    for (int card = 0; card < std::ssize(simulated::kCards); ++card) {
      expect_all_launch({parse_problem(line)}, handle_on(card), false);
    }
  }
}

TEST(Launches, EnginesWhoseCopiesOrIndicesWouldOverflowLeaveTheProblemToTheGeneralOne) {
  const runner::Handle handle = handle_on(0);
  for (const char* line : {
           "conv fwd x=fp16:262144x3x32768x2 w=fp16:8x3x3x3 stride=1x1000000000 pad=1x1000000000",
           "conv fwd x=bf16:8x2147483647x1x1:nhwc w=bf16:1x2147483647x1x1:nhwc pad=1x1",
           "conv fwd x=bf16:8x2147483640x1x1:nhwc w=bf16:8x2147483640x1x1:nhwc pad=1x1",
       }) {
    const runner::Runner planner(handle, parse_problem(line), {}, runner::Route::kFramework);
    EXPECT_EQ(planner.choices().at(0).engine, 0) << line;
  }
}

TEST(Launches, AProblemLineSaysWhetherOnlyTheGeneralEngineTakesIt) {
  const runner::Handle handle = handle_on(0);
  for (const auto& [line, expected] : {
           std::pair("norm fwd x=bf16:32768x768x1", 0),
           std::pair("norm fwd x=fp64:32768x768x1", 1),
           std::pair("conv fwd x=bf16:128x240x28x28 w=bf16:240x1x5x5 bias=bf16:1x240x1x1", 0),
           std::pair("batch_norm bwd x=bf16:128x240x28x28 dy=bf16:128x240x28x28:nhwc", 1),
       }) {
    glassdnnProblem_t problem = nullptr;
    int is_last_resort = -1;
    size_t bytes = 0;
    glassdnnCreateProblem(&problem, line);
    glassdnnGetProblemChoice(handle.get(), problem, &is_last_resort, &bytes);
    glassdnnDestroyProblem(problem);
    EXPECT_EQ(is_last_resort, expected) << line;
  }
}

TEST(Launches, ATransposedConvolutionOfOneChannelNeedsNoWorkspace) {
  const Case test{parse_problem("conv dgrad x=fp16:1024x1x1024x1024 w=fp16:1x1x1x1")};
  for (int card = 0; card < std::ssize(simulated::kCards); ++card) {
    const runner::Handle handle = handle_on(card);
    EXPECT_EQ(Client(test, handle).choices()[0].prepare().workspace_bytes, 0) << "card " << card;
  }
}

}  // namespace
}  // namespace glassdnn::tests
