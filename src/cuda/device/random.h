// The Bernoulli mask of the graph API: a pure function of seed, offset and position, so that fused
// and unfused attention, both passes and both devices drop the same elements.
//
// A tensor is a stack of planes, made of its last two axes. One draw gives 16 bits each to the four
// elements in rows {r, r + 8} and columns {c, c + 8}, where r % 16 and c % 16 are below 8. A thread
// holds whole draws in a tensor-core accumulator, and in the accumulator of the transpose as well.
#pragma once

#include "cuda/device/divisor.h"

namespace glassdnn::cuda {

// An element is kept if its 16 bits are below this. Clients compute the probability in fp32 for one
// pass and in fp64 for the other, so it is rounded to fp32 first.
GLASSDNN_SHARED constexpr unsigned keep_threshold(double probability) {
  // NOLINTNEXTLINE(bugprone-incorrect-roundings): the product is exact and not negative.
  return static_cast<unsigned>(static_cast<float>(probability) * 65536.0 + 0.5);
}

struct RandomDraw {
  unsigned words[2];  // NOLINT(modernize-avoid-c-arrays)

  // Whether element (r + 8 * row_half, c + 8 * column_half) is kept.
  GLASSDNN_SHARED constexpr bool keeps(int row_half, int column_half, unsigned threshold) const {
    const unsigned word = row_half == 0 ? words[0] : words[1];
    return (column_half == 0 ? word & 0xFFFF : word >> 16) < threshold;
  }
};

// A plane's draws are a window into one 2^32 x 2^32 table, at a hashed position. The table is
// Philox2x32 with a fixed key, so that a round takes two instructions and no register for the key.
struct RandomPlane {
  unsigned first_row;
  unsigned first_column;

  GLASSDNN_SHARED static constexpr RandomPlane of(unsigned long long seed,
                                                  unsigned long long offset,
                                                  unsigned long long plane) {
    const unsigned long long place = mix(mix(mix(seed) + offset) + plane);
    return {static_cast<unsigned>(place), static_cast<unsigned>(place >> 32)};
  }

  // row % 16 and column % 16 are below 8.
  GLASSDNN_SHARED constexpr RandomDraw draw(unsigned row, unsigned column) const {
    unsigned left = first_row + row;
    unsigned right = first_column + column;
    for (unsigned round = 1; round <= kRounds; ++round) {
      const unsigned long long product = 0xD256D193ULL * left;
      left = static_cast<unsigned>(product >> 32) ^ right ^ round * 0x9E3779B9U;
      right = static_cast<unsigned>(product);
    }
    return {{left, right}};
  }

  // For any one element.
  GLASSDNN_SHARED constexpr bool keeps(unsigned row, unsigned column, unsigned threshold) const {
    return draw(row & ~8U, column & ~8U)
        .keeps(static_cast<int>(row >> 3 & 1), static_cast<int>(column >> 3 & 1), threshold);
  }

 private:
  static constexpr unsigned kRounds = 7;

  // One step of SplitMix64.
  GLASSDNN_SHARED static constexpr unsigned long long mix(unsigned long long bits) {
    bits += 0x9E3779B97F4A7C15;
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9;
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EB;
    return bits ^ bits >> 31;
  }
};

}  // namespace glassdnn::cuda
