#include "cuda/engines.h"

#include <gtest/gtest.h>

#include <map>

#include "cpu/cpu_device.h"
#include "problem/problem.h"

namespace glassdnn {
namespace {

void expect_distinct_numbers(const Problem& problem, std::string_view kind) {
#define GLASSDNN_LIST(family, engine) &cuda::family::engine(),
  std::vector<const Engine*> engines{GLASSDNN_CUDA_ENGINES(GLASSDNN_LIST)};
#undef GLASSDNN_LIST
  std::ranges::copy(cpu::cpu_device().engines(), std::back_inserter(engines));

  std::map<int, std::string_view> names;
  for (const Engine* engine : engines) {
    if (!engine->handles(problem)) continue;
    const auto [entry, is_new] = names.emplace(engine->number(), engine->name());
    EXPECT_TRUE(is_new) << engine->name() << " has the number of " << entry->second;
  }
  EXPECT_GE(names.size(), 2) << kind << " needs an engine on each device";
}

// A stored plan names its engine by number alone.
TEST(Engines, OfOneKindHaveDistinctNumbers) {
#define GLASSDNN_CHECK(Kind) expect_distinct_numbers(Kind{}, #Kind);
  GLASSDNN_PROBLEM_KINDS(GLASSDNN_CHECK)
#undef GLASSDNN_CHECK
}

}  // namespace
}  // namespace glassdnn
