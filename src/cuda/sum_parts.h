#pragma once

#include <vector>

#include "cuda/sum_parts_parameters.h"
#include "plan/launcher.h"

namespace glassdnn::cuda {

class Gpu;

// Of each of `totals`, it reads `parts` and `columns`. Total k is operand 2k + 1, and its dense
// parts are operand 2k, which they may overwrite.
Launcher sum_parts_launcher(std::vector<TotalParts> totals, Gpu& gpu);

}  // namespace glassdnn::cuda
