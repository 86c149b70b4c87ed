// For engines that copy an operand into a better layout, and leave the rest to another engine.
#pragma once

#include <optional>

#include "cuda/gpu.h"

namespace glassdnn::cuda {

// The windows of a convolution, each of which becomes one pixel of a dense channels-last copy.
struct Windows {
  Dims extents, stride, pad, dilation;
  bool flips = false;
  bool channels_are_inner = false;  // Or else a window's taps are.
};

// An operand's copy in the workspace. Where it is larger than the original, it ends in zeros.
struct Packing {
  int operand;
  Tensor original, copy;
  // The engine writes the copy, which is then copied to the original.
  bool is_result = false;
  Dims pad{};  // Zeros before the original, on each axis. It may be empty.
  // Both tensors must then have under 2^30 pixels, and the original must span under 2^30 elements.
  std::optional<Windows> windows{};
  // For a result: if not empty, the copy holds the pixels at these steps, and the others become 0.
  // Both tensors must then be dense and channels-first, with under 2^30 elements of 2 or 4 bytes.
  Dims spacing{};
};

// What the copies take from the start of the workspace.
size_t packed_bytes(std::span<const Packing> packings);

// With the workspace of the copies added, and their time if the variant predicts its own.
Variant with_packings(Variant variant, std::span<const Packing> packings);

// Makes the copies and runs `then` on them, with the rest of the workspace.
Launcher packing_launcher(std::span<const Packing> packings, Launcher then, Gpu& gpu);

}  // namespace glassdnn::cuda
