// What a caller must allocate and fill to run a problem, whatever its kind.
#pragma once

#include <string_view>
#include <vector>

#include "plan/launcher.h"
#include "problem/problem.h"

namespace glassdnn::runner {

// By the problem's Scalar.
using Scalars = decltype(Arguments::scalars);

// Factors of 1 on all that the problem adds up, and 0 elsewhere; epsilon 1e-5 and momentum 0.1.
Scalars usual_scalars(const Problem& problem);

// The library's list, but for what the runner's calls do otherwise: see blends(), and an RNN's
// backward passes, which the runner starts with the passes before them.
Uses operands_of(const Problem& problem, const Scalars& scalars);

// Whether the convolution is plain alpha and beta blending: its only epilogue is an addend in the
// result's layout. The result is then both read and written, and kAddend is not listed.
bool blends(const Convolution& convolution);

// `problem` with change(tensor) in the place of each tensor that it has.
Problem with_tensors(Problem problem, const std::function<Tensor(const Tensor&)>& change);

// The right answer, from the CPU device without the C API. Whatever its type and layout in the
// problem, each operand is here a dense channels-first array of doubles, and nothing is rounded.
void run_in_float64(const Problem& problem, const Arguments& doubles);

}  // namespace glassdnn::runner
