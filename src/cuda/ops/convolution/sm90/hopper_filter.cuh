// The filter as the left operand of a forward pass or a data gradient.
#pragma once

#include "cuda/gemm/sm90/hopper_main_loop.cuh"

// Loads one tap's square of 64 rows by one line of the source's channels, to `offset` in the stage.
template <LineOrder kOrder, class Target>
__device__ void load_filter(Target& stages, int offset, const TensorMap& filter, int row, int tap,
                            int channel) {
  if constexpr (kOrder == kKMajor) {
    load_box(stages.at(offset), filter, channel, tap, row);
  } else {
#pragma unroll
    for (int across = 0; across < 64; across += kLine) {
      load_box(stages.at(offset + across * kLineBytes), filter, row + across, tap, channel);
    }
  }
}
