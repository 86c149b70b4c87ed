#pragma once

#include "problem/attention.h"
#include "runner/runner.h"

namespace glassdnn::runner {

// The library's ways to run the graph that cudnn-frontend 1.18 builds for the problem.
// What an array of lengths or of ragged offsets holds, if samples have these lengths and follow one
// another without gaps. Page tables lie in reverse order.
std::vector<double> index_values(
    const Attention& problem, int operand,
    const std::function<int64_t(bool of_keys, int64_t sample)>& length);

std::vector<Choice> attention_choices(const Handle& handle, const Attention& problem,
                                      const Scalars& scalars);

}  // namespace glassdnn::runner
