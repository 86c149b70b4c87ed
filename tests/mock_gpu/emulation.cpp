#include "tests/mock_gpu/emulation.h"

#include <array>
#include <cstring>
#include <regex>
#include <vector>

namespace glassdnn::mock {
namespace {

// TensorFlow reorders every filter. The match has the type, and each axis's place in the result.
void transpose_filter(const std::smatch& match, void** arguments) {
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
}

// PyTorch derives the lengths and offsets of ragged attention from cumulative lengths. Its kernels
// take a count, a functor that holds the factor, and the pointers to the result and the operands.
struct Elementwise {
  explicit Elementwise(void** arguments)
      : count(*static_cast<int*>(arguments[0])),
        functor(static_cast<int*>(arguments[1])),
        data(static_cast<int**>(arguments[2])) {}

  int count;
  const int* functor;
  int* const* data;
};

void add_integers(const std::smatch& /*match*/, void** arguments) {
  const auto [count, functor, data] = Elementwise(arguments);
  for (int i = 0; i < count; ++i) data[0][i] = data[1][i] + functor[0] * data[2][i];
}

void scale_integers(const std::smatch& /*match*/, void** arguments) {
  const auto [count, functor, data] = Elementwise(arguments);
  for (int i = 0; i < count; ++i) data[0][i] = functor[1] * data[1][i];
}

struct Emulation {
  std::regex name;
  void (*run)(const std::smatch&, void**);
};

}  // namespace

bool emulate(const std::string& name, void** arguments) {
  // PyTorch's other forms of the last two are for strided operands.
  static const std::vector<Emulation> kEmulations{
      {std::regex(R"(ShuffleInTensor3SimpleI(f|N5Eigen\w+?E)Li(\d)ELi(\d)ELi(\d)E)"),
       transpose_filter},
      {std::regex(R"(unrolled_elementwise_kernelI\w+?CUDAFunctor_addIiE\w+LoadWithoutCast)"),
       add_integers},
      {std::regex(R"(vectorized_elementwise_kernelI\w+?AUnaryFunctorIiii\w+?MulFunctorIiE)"),
       scale_integers}};
  for (const auto& [pattern, run] : kEmulations) {
    if (std::smatch match; std::regex_search(name, match, pattern)) {
      run(match, arguments);
      return true;
    }
  }
  return false;
}

}  // namespace glassdnn::mock
