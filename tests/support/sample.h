// A case's inputs, and what its outputs must be.
#pragma once

#include "tests/support/case.h"
#include "tests/support/reference.h"

namespace glassdnn::tests {

enum class Numbers : uint8_t {
  kIntegers,  // So small that every sum of products is exact, in any order.
  kReals,     // They expose lost precision, and sums whose order varies.
};

struct Sample {
  Sample(const Case& test, Numbers numbers);

  OperandValues inputs;    // Of the operands that are read. Their types hold them exactly.
  OperandValues expected;  // Of those that are written, before rounding.
};

// How far an output may be from `expected` before it is rounded to its type. It follows from the
// precision and the length of the sums. Another library is also allowed to round along the way.
double tolerance(const Case& test, Numbers numbers, const Use& output, const Values& expected,
                 bool is_glassdnn);

}  // namespace glassdnn::tests
