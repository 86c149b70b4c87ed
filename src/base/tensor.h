#pragma once

#include <string>

#include "base/data_type.h"
#include "base/dims.h"

namespace glassdnn {

// No engine gains from pointers aligned to more bytes than this.
constexpr int kFullAlignment = 16;

// A tensor's type and layout, without its data. Axes are in cuDNN's order: batch, channel, then
// the spatial ones. An axis of extent 1 has stride 0, because clients pass arbitrary strides there:
// equal layouts then compare equal, and such an axis broadcasts by itself.
class Tensor {
 public:
  // An operand that is left out.
  Tensor() = default;
  // `alignment` is what the data pointer is known to be a multiple of, in bytes.
  Tensor(DataType type, const Dims& dims, const Dims& strides, int64_t alignment = kFullAlignment);
  static Tensor channels_first(DataType type, const Dims& dims);
  static Tensor channels_last(DataType type, const Dims& dims);

  bool present() const { return !dims_.empty(); }
  DataType type() const { return type_; }
  int rank() const { return dims_.size(); }
  const Dims& dims() const { return dims_; }
  const Dims& strides() const { return strides_; }
  int64_t dim(int axis) const { return dims_[axis]; }
  int64_t stride(int axis) const { return strides_[axis]; }
  Dims spatial_dims() const { return dims_.from(2); }
  int alignment() const { return alignment_; }

  int64_t elements() const { return dims_.product(); }
  // Elements from the first to the last, gaps included.
  int64_t span() const;
  int64_t span_bytes() const { return span() * size_of(type_); }

  // Dense in that order. Both hold when the channel axis or all spatial axes have extent 1.
  bool is_channels_first() const;
  bool is_channels_last() const;
  // Whether some axis is broadcast (stride 0), which no output may be.
  bool repeats_elements() const;

  Tensor with_alignment(int64_t alignment) const { return {type_, dims_, strides_, alignment}; }
  // With the alignment that `data` has.
  Tensor at(const void* data) const;
  // A view with two axes swapped.
  Tensor transposed(int first, int second) const;
  // A dense tensor of other extents, in this one's type and order.
  Tensor dense_like(const Dims& dims) const;

  bool operator==(const Tensor&) const = default;

 private:
  Dims dims_;
  Dims strides_;
  DataType type_ = DataType::kFloat32;
  uint8_t alignment_ = kFullAlignment;
};

// As in "bf16:128x64x56x56:nhwc". The third part is absent for channels-first, and lists the
// strides of any other layout. "@4" at the end gives an alignment below the full one.
std::string to_string(const Tensor& tensor);

// The axes from the largest stride to the smallest. Axes of extent 1 come first.
Dims axis_order(const Dims& dims, const Dims& strides);
inline Dims axis_order(const Tensor& tensor) { return axis_order(tensor.dims(), tensor.strides()); }
// A dense tensor whose axes are in `order`, the outermost first.
Tensor dense_in_order(DataType type, const Dims& dims, const Dims& order);

// Up to kFullAlignment.
inline int alignment_of(const void* data) {
  const uintptr_t bits = reinterpret_cast<uintptr_t>(data) | kFullAlignment;
  return static_cast<int>(bits & -bits);
}

}  // namespace glassdnn
