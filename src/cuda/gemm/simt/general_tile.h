// The host's side of general_tile.cuh.
#pragma once

#include <array>

#include "cuda/gemm/simt/general_config.h"
#include "cuda/runtime/kernel_spec.h"

namespace glassdnn::cuda {

struct GeneralTile : GeneralConfig {
  double cost;  // Of a multiply-add, in instructions.

  // A thread's instructions per unit of K.
  double step_cost() const { return cost * rows * columns / kThreads; }
  KernelSpec configure(KernelSpec spec) const {
    return spec.with_fields("CONFIG", {{"rows", rows},
                                       {"columns", columns},
                                       {"row_patches", row_patches},
                                       {"column_patches", column_patches}});
  }
};

// Variants are numbered by their index here. In fp64, only the first fits the registers.
constexpr std::array<GeneralTile, 4> kGeneralTiles{{{{64, 64, 1, 1}, 2.2},
                                                    {{128, 128, 2, 2}, 1.5},
                                                    {{256, 16, 1, 1}, 3.2},
                                                    {{128, 64, 2, 1}, 1.8}}};

// How a variant divides a problem into blocks.
struct GeneralTiling {
  int number = 0;
  int64_t blocks = 0;
  int64_t splits = 1;
  int64_t split_length = 0;
  double microseconds = 0;
};

// The time of blocks whose threads take `instructions` each. An SM issues two of a
// block's instructions in 4 cycles, if it has two blocks.
constexpr double general_microseconds(int64_t waves, double instructions, bool is_split) {
  constexpr double kSetUpCost = 400;
  constexpr double kCyclesPerMicrosecond = 1500;
  const double rounds = waves > 1 ? static_cast<double>(waves) : 1.5;
  return 2 * rounds * (kSetUpCost + instructions) / kCyclesPerMicrosecond + (is_split ? 3 : 0);
}

}  // namespace glassdnn::cuda
