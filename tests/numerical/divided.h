// Checks how engines divide problems, with the CPU device in the place of their kernels.
#pragma once

#include "tests/support/case.h"

namespace glassdnn::tests {

// For a case that staged_attention could take.
void expect_stages_right(const Case& test);

}  // namespace glassdnn::tests
