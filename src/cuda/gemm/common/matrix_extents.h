// The limit that the tensor-core kernels put on a GEMM's extents.
#pragma once

#include <algorithm>
#include <climits>
#include <cstdint>
#include <initializer_list>
#include <string>

#include "base/format.h"

namespace glassdnn::cuda {

// Why one of M, N and K is too large, or empty if none is. The kernels' indices are ints, and
// overshoot an extent by less than two tiles.
inline std::string why_unsupported_extents(std::initializer_list<int64_t> extents) {
  constexpr int64_t kMostExtent = INT_MAX - 1024;
  const int64_t largest = std::max(extents);
  if (largest <= kMostExtent) return {};
  return format("a matrix of {} rows or columns is too large for 32-bit indices", largest);
}

}  // namespace glassdnn::cuda
