#include <gtest/gtest.h>
#include <sched.h>

#include <cstdlib>

#include "base/parallel.h"
#include "tests/support/sample.h"

namespace glassdnn::tests {
namespace {

#ifndef _WIN32

// Of problems that are large enough to be shared among threads.
std::vector<OperandValues> results() {
  std::vector<OperandValues> all;
  for (const char* line : {"conv fwd x=fp64:4x16x20x20 w=fp64:24x16x3x3",
                           "conv dgrad x=fp64:4x16x40x40 w=fp64:24x16x3x3 stride=2x2",
                           "conv wgrad x=fp64:4x48x20x20 w=fp64:24x48x3x3",
                           "batch_norm bwd x=fp64:8x16x32x32", "softmax bwd x=fp64:130x1000x1x1",
                           "pooling bwd x=fp64:8x16x32x32 mode=average window=3x3 stride=1x1",
                           "bias_gradient x=fp64:8x16x32x32"}) {
    all.push_back(Sample({parse_problem(line)}, Numbers::kReals).expected);
  }
  return all;
}

// The CPU device starts one thread for each core that the process may use.
bool keep_to_one_core() {
  cpu_set_t cores;
  CPU_ZERO(&cores);
  CPU_SET(sched_getcpu(), &cores);
  return sched_setaffinity(0, sizeof(cores), &cores) == 0;
}

// EXPECT_EXIT runs its statement in a forked process.
TEST(ThreadsDeathTest, ResultsAreTheSameAfterForkAndOnOneCore) {
  const auto expected = results();
  EXPECT_EXIT(std::_Exit(results() == expected ? 0 : 1), testing::ExitedWithCode(0), "");
  EXPECT_EXIT(std::_Exit(keep_to_one_core() && results() == expected ? 0 : 1),
              testing::ExitedWithCode(0), "");
}

#endif

TEST(Threads, AnExceptionReachesTheCaller) {
  const auto fail_at_the_end = [](int64_t /*begin*/, int64_t end) {
    if (end == 64) throw std::bad_alloc();
  };
  EXPECT_THROW(parallel_for(64, 1 << 20, fail_at_the_end), std::bad_alloc);
}

}  // namespace
}  // namespace glassdnn::tests
