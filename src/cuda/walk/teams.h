// The host side of cuda/device/team.cuh.
#pragma once

#include <algorithm>
#include <bit>

#include "base/math.h"
#include "cuda/device/team_shape.h"
#include "cuda/runtime/kernel.h"

namespace glassdnn::cuda {

// The least power of two that is at least `count`, within bounds that are powers of two.
inline int power_of_two_for(int64_t count, int least, int most) {
  return static_cast<int>(
      std::bit_ceil(static_cast<uint64_t>(std::clamp<int64_t>(count, least, most))));
}

inline PieceTable piece_table(int64_t rows, int pieces) {
  return {rows, pieces, power_of_two_for(pieces, 1, kPieceMergeThreads)};
}

inline LaunchShape merging_shape(const PieceTable& table) {
  return {.grid = {ceil_div(table.rows, kPieceMergeThreads / table.team_size), 1, 1},
          .threads = kPieceMergeThreads};
}

}  // namespace glassdnn::cuda
