// Runs the tables of cases through the C API, and compares with the float64 reference.

#include "tests/numerical/cases.h"

#include <gtest/gtest.h>

#include <cctype>
#include <cstdio>

#include "tests/numerical/devices.h"
#include "tests/support/libraries.h"
#include "tests/support/verdict.h"

namespace glassdnn::tests {

void expect_right(const Case& test, const runner::Handle& handle) {
  const Verdict verdict = try_case(test, handle);
  if (handle.on_gpu()) std::fputs(verdict.tally.c_str(), stdout);
  if (!verdict.skipped.empty()) GTEST_SKIP() << describe(test) << ": " << verdict.skipped;
  if (!verdict.faults.empty()) FAIL() << verdict.faults;
}

TEST_P(Cpu, Matches) { expect_right(GetParam(), cpu_handle()); }

TEST_P(Gpu, Matches) {
  if (gpu_handle() == nullptr) GTEST_SKIP() << "No GPU.";
  expect_right(GetParam(), *gpu_handle());
}

std::string name_of_case(const testing::TestParamInfo<Case>& info) {
  std::string name = std::to_string(info.index) + "_" + describe(info.param);
  for (char& letter : name) {
    if (std::isalnum(static_cast<unsigned char>(letter)) == 0) letter = '_';
  }
  return name;
}

GLASSDNN_RUN_CASES(Convolution, Cpu, general_convolutions);
GLASSDNN_RUN_CASES(BatchNorm, Cpu, batch_norms);
GLASSDNN_RUN_CASES(Operations, Cpu, small_operations);
GLASSDNN_RUN_CASES(Classic, Cpu, classic_routines);
GLASSDNN_RUN_CASES(Small, Cpu, small_subset);

GLASSDNN_RUN_CASES(Convolution, Gpu, general_convolutions);
GLASSDNN_RUN_CASES(TunedConvolution, Gpu, tuned_convolutions);
GLASSDNN_RUN_CASES(BatchNorm, Gpu, batch_norms);
GLASSDNN_RUN_CASES(LargeBatchNorm, Gpu, large_batch_norms);
GLASSDNN_RUN_CASES(Operations, Gpu, small_operations);
GLASSDNN_RUN_CASES(Classic, Gpu, classic_routines);
GLASSDNN_RUN_CASES(ClassicTuned, Gpu, tuned_classic_routines);
GLASSDNN_RUN_CASES(Small, Gpu, small_subset);

}  // namespace glassdnn::tests
