#pragma once

#include <string>

namespace glassdnn::mock {

// TensorFlow reorders every filter with a kernel of its own, so no convolution of its could be
// checked if that were skipped. Does that kernel's work if the mangled name is its, and says so.
bool emulate_filter_transpose(const std::string& name, void** arguments);

}  // namespace glassdnn::mock
