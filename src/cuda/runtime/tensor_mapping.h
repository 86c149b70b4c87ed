#pragma once

#include <array>
#include <cstdint>

#include "base/data_type.h"
#include "base/dims.h"
#include "cuda/device/tensor_map.h"

namespace glassdnn::cuda {

// How TMA reads a tensor: all of a TensorMap but the address. Axes are innermost first.
// Copies land in the 128-byte swizzle, with zeros outside the tensor. 16-bit elements are copied as
// they are, and fp32 ones are rounded to TF32.
class TensorMapping {
 public:
  // Each copy is a box.
  static TensorMapping tiled(const Dims& extents, const Dims& box,
                             DataType type = DataType::kFloat16);

  // Each copy is 128 bytes of `pixels` pixels. On spatial axis i they lie `strides[i]` apart,
  // from `lower[i]` to the last index plus `upper[i]`, and then wrap into the next axis.
  static TensorMapping im2col(const Dims& extents, const Dims& lower, const Dims& upper,
                              const Dims& strides, int pixels, DataType type = DataType::kFloat16);

  // For a tensor that is not dense. `strides` are in elements, from axis 1 on, and multiples of 16
  // bytes.
  TensorMapping with_strides(const Dims& strides) const;

  // For boxes that are 32 bytes wide. They land in the 32-byte swizzle instead.
  TensorMapping with_sector_swizzle() const;

  // For extents that reach past the memory, of which copies touch only a part.
  TensorMapping partly_backed() const;

  TensorMap at(const void* data) const;

 private:
  static constexpr int kMaxAxes = 5;
  TensorMapping(const Dims& extents, DataType type);

  unsigned rank_;
  unsigned element_bytes_;
  uint64_t bytes_;  // From the first element to the last.
  std::array<uint64_t, kMaxAxes> extents_{};
  std::array<uint64_t, kMaxAxes> outer_strides_{};  // In bytes, from axis 1 on.
  std::array<uint32_t, kMaxAxes> steps_{1, 1, 1, 1, 1};
  std::array<uint32_t, kMaxAxes> box_{};
  std::array<int, kMaxAxes> lower_{};
  std::array<int, kMaxAxes> upper_{};
  uint32_t im2col_pixels_ = 0;
  bool swizzles_sectors_ = false;
};

}  // namespace glassdnn::cuda
