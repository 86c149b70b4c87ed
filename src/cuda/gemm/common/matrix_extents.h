// The limit that the tensor-core kernels put on a matrix product.
#pragma once

#include <algorithm>
#include <climits>
#include <cstdint>
#include <initializer_list>
#include <string>

#include "base/format.h"

namespace glassdnn::cuda {

// Why the kernels cannot count so many rows, columns or terms of a sum, or empty if they can.
// Their indices are ints, and run past their end by less than a pair of tiles.
inline std::string why_unsupported_extents(std::initializer_list<int64_t> extents) {
  constexpr int64_t kMostExtent = INT_MAX - 1024;
  const int64_t largest = std::max(extents);
  if (largest <= kMostExtent) return {};
  return format("a matrix of {} rows or columns is too large for 32-bit indices", largest);
}

}  // namespace glassdnn::cuda
