#pragma once

#include <array>
#include <cstddef>
#include <functional>
#include <utility>

#include "base/math.h"

namespace glassdnn {

// What changes from one run of a plan to the next.
struct Arguments {
  std::array<void*, 40> operands{};  // By the problem's Operand.
  std::array<double, 24> scalars{};  // By the problem's Scalar.
  void* workspace = nullptr;         // Uninitialized, and aligned to kWorkspaceAlignment.
  void* stream = nullptr;
};

constexpr size_t kWorkspaceAlignment = 128;

// Lays out the buffers of an engine's own kernels, each at an aligned offset. Whole problems that
// follow each other take a Sequence.
struct Arena {
  size_t bytes = 0;

  size_t take(size_t count) {
    return std::exchange(bytes, bytes + round_up(static_cast<int64_t>(count), kWorkspaceAlignment));
  }
};

// An engine's way to solve one problem. It is immutable, and many threads may call it at once. On
// a GPU it only enqueues: it never compiles, allocates or synchronizes.
using Launcher = std::function<void(const Arguments&)>;

}  // namespace glassdnn
