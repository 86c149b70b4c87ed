// The few kernels of clients whose results are inputs of cuDNN calls that no check could supply.
#pragma once

#include <string>

namespace glassdnn::mock {

// Does the work of the kernel with this mangled name, and says whether it is one of those.
bool emulate(const std::string& name, void** arguments);

}  // namespace glassdnn::mock
