// Reading and writing the tensors of operands.h, where OperandBinder::can_address() holds.
#pragma once

#include "cuda/gemm/epilogue/epilogue.cuh"
#include "cuda/ops/convolution/common/operands.h"

using namespace glassdnn::cuda;
using namespace glassdnn::cuda::convolution;

// The top left corner of a rectangle in one plane of one channel. It may lie outside the tensor.
struct Corner {
  int image, channel, plane, top, left;

  // The arithmetic may wrap around, but is right for elements inside the tensor.
  __device__ int offset_in(const Images& tensor) const {
    return u32(image) * u32(tensor.image_stride) + u32(channel) * tensor.channel_stride +
           u32(plane) * u32(tensor.plane_stride) + u32(top) * tensor.row_stride +
           u32(left) * tensor.column_stride;
  }
};

// A rectangle of a tensor, which is zero outside it. If kDenseRows, the columns' stride is 1.
template <bool kDenseRows>
class Rectangle {
 public:
  __device__ Rectangle(const Images& tensor, const Corner& corner)
      : tensor_(tensor),
        corner_(corner),
        offset_(corner.offset_in(tensor)),
        exists_((corner.image < tensor.images) & (corner.channel < tensor.channels) &
                (u32(corner.plane) < tensor.planes)) {}

  __device__ float operator()(int row, int column) const {
    const Element* data = static_cast<const Element*>(tensor_.data);
    const int line = offset_ + u32(row) * tensor_.row_stride;
    const Element* place =
        kDenseRows ? data + line + column : data + int(line + u32(column) * tensor_.column_stride);
    return widen(contains(row, column) ? *place : Element{});
  }

  __device__ bool contains(int row, int column) const {
    return exists_ & (u32(corner_.top + row) < tensor_.rows) &
           (u32(corner_.left + column) < tensor_.columns);
  }

 private:
  const Images& tensor_;
  Corner corner_;
  int offset_;
  bool exists_;
};

// `source` counts from the first channel of the group.
__device__ inline float weight_at(const FilterStrides& w, int group, int target, int source,
                                  int plane, int row, int column) {
  return widen(static_cast<const Element*>(
      w.data)[group * w.group_stride + target * w.target_stride + source * w.source_stride +
              plane * w.plane_stride + row * w.row_stride + column * w.column_stride]);
}

__device__ inline bool contains(const Images& target, const Corner& at) {
  return (at.image < target.images) & (at.channel < target.channels) & (u32(at.top) < target.rows) &
         (u32(at.left) < target.columns);
}

// An element's number in a channels-last result.
__device__ inline int number_of(const Images& target, const Corner& at) {
  const int line = (at.image * target.planes + at.plane) * target.rows + at.top;
  return (line * target.columns + at.left) * target.channels + at.channel;
}
