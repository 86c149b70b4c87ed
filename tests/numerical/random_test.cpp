// GLASSDNN_TEST_RANDOM cases, with seeds from GLASSDNN_TEST_SEED on.

#include "base/format.h"
#include "tests/numerical/devices.h"
#include "tests/random/cases.h"
#include "tests/support/environment.h"
#include "tests/support/libraries.h"

namespace glassdnn::tests {
namespace {

class RandomCase : public testing::TestWithParam<int64_t> {
 protected:
  static void check(const runner::Handle& handle, Size size) {
    SCOPED_TRACE(
        format("To run it again: GLASSDNN_TEST_SEED={} GLASSDNN_TEST_RANDOM=1 "
               "glassdnn_numerical_tests --gtest_filter='*RandomCase*'",
               GetParam()));
    expect_right(random_case(GetParam(), size), handle);
  }
};

TEST_P(RandomCase, Cpu) {
  check(cpu_handle(), GetParam() % 64 == 0 ? Size::kMedium : Size::kSmall);
}

TEST_P(RandomCase, Gpu) {
  if (gpu_handle() == nullptr) GTEST_SKIP() << "No GPU.";
  check(*gpu_handle(), GetParam() % 2 == 0 ? Size::kMedium : Size::kSmall);
}

auto seeds() {
  const int64_t first = integer_variable("GLASSDNN_TEST_SEED", 0);
  return testing::Range(first, first + integer_variable("GLASSDNN_TEST_RANDOM", 500));
}

INSTANTIATE_TEST_SUITE_P(Seeded, RandomCase, seeds(), testing::PrintToStringParamName());

}  // namespace
}  // namespace glassdnn::tests
