// The host's side of general_tile.cuh.
#pragma once

#include <array>
#include <climits>

#include "base/math.h"
#include "cuda/gemm/simt/general_config.h"
#include "cuda/runtime/kernel_spec.h"
#include "plan/gemm_cost.h"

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
  GemmWork work{};
  double microseconds = 0;

  // For blocks whose threads take `instructions` each.
  void predict(double instructions, size_t split_k_bytes, const DeviceDescription& device) {
    work = {.family = GemmFamily::kFma,
            .resident_blocks = INT_MAX,
            .tiles = ceil_div(blocks, device.multiprocessors),
            .steps = 1,
            .multiply_adds = instructions * GeneralTile::kThreads,
            .split_k_bytes = static_cast<double>(split_k_bytes)};
    microseconds = predict_microseconds(work, device);
  }
};

}  // namespace glassdnn::cuda
