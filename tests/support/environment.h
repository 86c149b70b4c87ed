#pragma once

#include <cstdlib>

#include "base/text.h"

namespace glassdnn::tests {

inline void set_variable(const char* name, const char* value) {
#ifdef _WIN32
  _putenv_s(name, value);
#else
  setenv(name, value, 1);
#endif
}

inline int64_t integer_variable(const char* name, int64_t otherwise) {
  const char* text = std::getenv(name);
  return text == nullptr ? otherwise : parse_integer(text);
}

}  // namespace glassdnn::tests
