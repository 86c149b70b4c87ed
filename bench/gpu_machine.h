#pragma once

#include "machine.h"

namespace glassdnn::bench {

// The texts of summary.h and summary.cu.
extern const char* const kSummaryHeader;
extern const char* const kSummarySource;

// The first GPU.
std::unique_ptr<Machine> open_gpu();

}  // namespace glassdnn::bench
