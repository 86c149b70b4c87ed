// Which of its operands a problem reads, and which it writes.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "base/tensor.h"
#include "problem/kinds.h"

namespace glassdnn {

struct Use {
  enum class Role : uint8_t { kInput, kOutput, kBoth };

  int index;  // Into Arguments::operands.
  std::string_view name;
  Tensor tensor;
  Role role;

  bool is_read() const { return role != Role::kOutput; }
  bool is_written() const { return role != Role::kInput; }
};

// A kind's own list may have absent tensors.
using Uses = std::vector<Use>;
// By the problem's Scalar. A factor of 0 can keep a result from being read.
using ScalarValues = std::span<const double>;

constexpr Use::Role result_role(bool is_read) {
  return is_read ? Use::Role::kBoth : Use::Role::kOutput;
}

// A dense array that the problem has no tensor for. It is misaligned if `model` is.
Tensor array_beside(const Tensor& model, DataType type, const Dims& dims);

// The one list that the NaN check, the tests and the benchmark go by. Operands that a call may
// leave null are listed too, such as running statistics and those of an RNN's other passes. Scaling
// works in place, and lists y alone.
Uses uses_of(const Problem& problem, ScalarValues scalars);

}  // namespace glassdnn
