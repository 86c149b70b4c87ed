#include "cuda/engines.h"

#include <gtest/gtest.h>

#include <map>

#include "problem/problem.h"

namespace glassdnn {
namespace {

template <class Kind>
void expect_distinct_numbers() {
#define GLASSDNN_LIST(family, engine) &cuda::family::engine(),
  const std::array engines{GLASSDNN_CUDA_ENGINES(GLASSDNN_LIST)};
#undef GLASSDNN_LIST
  const Problem problem = Kind{};

  std::map<int, std::string_view> names;
  for (const Engine* engine : engines) {
    if (!engine->handles(problem)) continue;
    const auto [entry, is_new] = names.emplace(engine->number(), engine->name());
    EXPECT_TRUE(is_new) << engine->name() << " has the number of " << entry->second;
  }
  EXPECT_FALSE(names.empty()) << Kind::kName << " has no engine";
}

// A stored plan names its device, and then its engine by number alone.
TEST(Engines, OfOneKindHaveDistinctNumbers) {
#define GLASSDNN_CHECK(Kind) expect_distinct_numbers<Kind>();
  GLASSDNN_PROBLEM_KINDS(GLASSDNN_CHECK)
#undef GLASSDNN_CHECK
}

}  // namespace
}  // namespace glassdnn
