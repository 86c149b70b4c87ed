// What plans need of src/watch, which builds on them.
#pragma once

#include "plan/selection.h"

namespace glassdnn {

// Calls the launcher, on a thread that has entered the device, and logs, times or checks the call.
using Watch = std::function<void(std::string_view caller, const Launcher&, const Arguments&)>;

// Empty unless a setting asks for one of those.
Watch watch_for(const Problem& problem, const Candidate& candidate, Device& device);

}  // namespace glassdnn
