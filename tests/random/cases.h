// Random valid cases of every kind of problem.
#pragma once

#include "tests/random/dice.h"

namespace glassdnn::tests {

// The same case for the same arguments, until the generator changes.
Case random_case(uint64_t seed, Size size);

// One for each kind; the second argument is blank. They may give or throw on a problem that is too
// large, which random_case() draws again.
#define GLASSDNN_DECLARE(Kind) Case draw(Dice& dice, Kind problem);
GLASSDNN_PROBLEM_KINDS(GLASSDNN_DECLARE)
#undef GLASSDNN_DECLARE

// With outliers, huge scores, finite masks, infinities, or pointers less aligned than declared.
Case sometimes_hard(Dice& dice, Case test);

}  // namespace glassdnn::tests
