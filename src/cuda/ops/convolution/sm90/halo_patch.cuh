// What the two halo kernels share. Macro: CONFIG, a HaloConfig.
//
// A halo lies in shared memory as one line of 64 channels per pixel, ten pixels to a row. The
// pixels that a tap reads are then groups of eight lines, ten lines apart, which is a valid wgmma
// operand. So the source is loaded once, where im2col loads it nine times.
#pragma once

#include "cuda/device/launch_order.cuh"
#include "cuda/device/tma.cuh"
#include "cuda/device/wgmma.cuh"
#include "cuda/ops/convolution/sm90/halo_parameters.h"

using namespace glassdnn::cuda;
using namespace glassdnn::cuda::convolution;

constexpr HaloConfig kConfig CONFIG;
constexpr int kPatchPixels = kConfig.patch_pixels();
constexpr int kHaloRowBytes = kHaloWidth * kLineBytes;
constexpr int kHaloBytes = kConfig.halo_bytes();
constexpr int kAlignedHaloBytes = kConfig.aligned_halo_bytes();

// A patch's first pixel.
__device__ inline Pixel<2> patch_of(const HaloShape& shape, int index) {
  const int x = shape.patches_across.divmod(index) * kPatchWidth;
  const int y = shape.patches_down.divmod(index) * kConfig.patch_height;
  return {{x, y}, index};
}

__device__ inline Pixel<2> halo_of(const HaloShape& shape, Pixel<2> patch) {
  return {{patch.at[0] + shape.left, patch.at[1] + shape.top}, patch.image};
}

// Where w keeps the tap at this place in the halo's window.
__device__ inline int stored_tap(const HaloShape& shape, int tap) {
  return shape.reverses_taps ? kHaloTaps - 1 - tap : tap;
}
