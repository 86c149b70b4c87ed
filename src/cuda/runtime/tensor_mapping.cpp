#include "cuda/runtime/tensor_mapping.h"

#include <algorithm>
#include <bit>

#include "cuda/runtime/driver.h"
#include "cuda/runtime/dry_run.h"

namespace glassdnn::cuda {

TensorMapping::TensorMapping(const Dims& extents, DataType type)
    : rank_(extents.size()), element_bytes_(size_of(type)), bytes_(element_bytes_) {
  for (int axis = 0; axis < extents.size(); ++axis) {
    extents_.at(axis) = extents[axis];
    bytes_ *= extents[axis];
    outer_strides_.at(axis) = bytes_;
  }
}

TensorMapping TensorMapping::tiled(const Dims& extents, const Dims& box, DataType type) {
  TensorMapping mapping(extents, type);
  std::ranges::copy(box, mapping.box_.begin());
  return mapping;
}

TensorMapping TensorMapping::im2col(const Dims& extents, const Dims& lower, const Dims& upper,
                                    const Dims& strides, int pixels, DataType type) {
  TensorMapping mapping(extents, type);
  std::ranges::copy(lower, mapping.lower_.begin());
  std::ranges::copy(upper, mapping.upper_.begin());
  std::ranges::copy(strides, mapping.steps_.begin() + 1);
  mapping.im2col_pixels_ = pixels;
  return mapping;
}

TensorMapping TensorMapping::with_strides(const Dims& strides) const {
  TensorMapping mapping = *this;
  mapping.bytes_ = extents_[0] * element_bytes_;
  for (int axis = 0; axis < strides.size(); ++axis) {
    mapping.outer_strides_.at(axis) = strides[axis] * element_bytes_;
    mapping.bytes_ += (extents_.at(axis + 1) - 1) * mapping.outer_strides_.at(axis);
  }
  return mapping;
}

TensorMapping TensorMapping::with_sector_swizzle() const {
  TensorMapping mapping = *this;
  mapping.swizzles_sectors_ = true;
  return mapping;
}

TensorMapping TensorMapping::partly_backed() const {
  TensorMapping mapping = *this;
  mapping.bytes_ = 0;
  return mapping;
}

TensorMap TensorMapping::at(const void* data) const {
  if (DryRun::is_active()) return {};
  constexpr int kUint16 = 1;
  constexpr int kTf32 = 11;
  constexpr int kNoInterleave = 0;
  constexpr int kSwizzle32 = 1, kSwizzle128 = 3;
  constexpr int kPromote128 = 2;
  constexpr int kFillZero = 0;
  const int type = element_bytes_ == 2 ? kUint16 : kTf32;
  const uint32_t channels = 128 / element_bytes_;
  // Not the returned object itself: GCC may align that less than the driver demands.
  alignas(TensorMap) std::array<uint64_t, sizeof(TensorMap) / 8> map;
  if (im2col_pixels_ == 0) {
    GLASSDNN_CUDA(cuTensorMapEncodeTiled, &map, type, rank_, data, extents_.data(),
                  outer_strides_.data(), box_.data(), steps_.data(), kNoInterleave,
                  swizzles_sectors_ ? kSwizzle32 : kSwizzle128, kPromote128, kFillZero);
  } else {
    GLASSDNN_CUDA(cuTensorMapEncodeIm2col, &map, type, rank_, data, extents_.data(),
                  outer_strides_.data(), lower_.data(), upper_.data(), channels, im2col_pixels_,
                  steps_.data(), kNoInterleave, kSwizzle128, kPromote128, kFillZero);
  }
  // Drivers up to CUDA 13.1 set a bit that is valid only for tensors of 128 KiB or more.
  if (driver().version <= 13010 && bytes_ < 128 << 10) map[1] &= ~(1ULL << 21);
  return std::bit_cast<TensorMap>(map);
}

}  // namespace glassdnn::cuda
