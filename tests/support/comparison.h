// Between a tensor's values and its bytes.
#pragma once

#include "tests/support/guarded_memory.h"
#include "tests/support/reference.h"

namespace glassdnn::tests {

// `values` in the tensor's type and layout, with poison in the gaps.
Bytes laid_out(const Tensor& tensor, const Values& values);

// Describes how `actual` is wrong, or gives nothing. An element is right if some number within
// `tolerance` of the expected one rounds to it. The gaps must still hold poison.
std::string compare(const Tensor& tensor, Bytes actual, const Values& expected, double tolerance,
                    bool tells_nan_from_infinity = true);

}  // namespace glassdnn::tests
