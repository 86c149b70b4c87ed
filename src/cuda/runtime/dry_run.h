#pragma once

#include "plan/launcher.h"

namespace glassdnn::cuda {

// Calls a launcher whose kernels only note their launches, without a driver or any memory.
void dry_run(const Launcher& launcher);
// Whether this thread is inside dry_run().
bool is_dry_run();

}  // namespace glassdnn::cuda
