#include "tests/mock_gpu/filter_transpose.h"

#include <array>
#include <cstring>
#include <regex>

namespace glassdnn::mock {

// The template's arguments are the type, and the place in the result of each of three axes.
bool emulate_filter_transpose(const std::string& name, void** arguments) {
  static const std::regex kPattern(
      R"(ShuffleInTensor3SimpleI(f|N5Eigen\w+?E)Li(\d)ELi(\d)ELi(\d)E)");
  std::smatch match;
  if (!std::regex_search(name, match, kPattern)) return false;
  const size_t bytes = match[1] == "f" ? 4 : 2;
  const auto* source = *static_cast<const char**>(arguments[1]);
  const auto* extents = static_cast<const int*>(arguments[2]);
  auto* target = *static_cast<char**>(arguments[3]);

  std::array<size_t, 3> strides{bytes, bytes, bytes};
  for (int axis = 0; axis < 3; ++axis) {
    for (int other = 0; other < 3; ++other) {
      if (match[2 + other] > match[2 + axis]) strides[axis] *= extents[other];
    }
  }
  for (int i = 0; i < extents[0]; ++i) {
    for (int j = 0; j < extents[1]; ++j) {
      for (int k = 0; k < extents[2]; ++k, source += bytes) {
        std::memcpy(target + i * strides[0] + j * strides[1] + k * strides[2], source, bytes);
      }
    }
  }
  return true;
}

}  // namespace glassdnn::mock
