// Turns a table of cases into tests on one device.
#pragma once

#include <gtest/gtest.h>

#include "tests/support/case.h"

namespace glassdnn::tests {

class Cpu : public testing::TestWithParam<Case> {};
class Gpu : public testing::TestWithParam<Case> {};

void expect_right(const Case& test, const runner::Handle& handle);

// The description is part of the name, so that a filter can pick a pass, a type or a shape.
std::string name_of_case(const testing::TestParamInfo<Case>& info);

#define GLASSDNN_RUN_CASES(group, device, cases) \
  INSTANTIATE_TEST_SUITE_P(group, device, testing::ValuesIn(cases()), name_of_case)

}  // namespace glassdnn::tests
