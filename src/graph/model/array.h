#pragma once

#include <memory>
#include <span>
#include <vector>

#include "graph/value.h"

namespace glassdnn::graph::model {

using Bytes = std::vector<std::byte>;

// Far beyond any memory, and low enough that arithmetic on extents cannot overflow.
constexpr int64_t kMaxExtent = INT32_MAX, kMaxElements = int64_t{1} << 40;

struct Quantized;

// A tensor as ONNX has them. Unlike a Value it may have no axes, or no elements.
struct Array {
  DataType type = DataType::kFloat32;
  Dims dims;
  // Absent without elements. Of a known array, only the layout counts.
  Value value;
  // Not null if the elements are known before a run. They are row-major, except in a filter.
  std::shared_ptr<const Bytes> bytes;
  // The most pointwise nodes in a row that lead to it.
  int chain = 0;
  // Not null if it was dequantized from int8 without a zero point.
  std::shared_ptr<const Quantized> quantized;

  int rank() const { return dims.size(); }
  int64_t elements() const { return dims.product(); }
  bool is_known() const { return bytes != nullptr; }
  const Tensor& layout() const { return value.tensor; }
};

// integers * scale, where the scale is known and broadcasts.
struct Quantized {
  Array integers, scale;
};

// Throws beyond the limits, and for a negative extent.
int64_t checked_elements(const Dims& dims);
// The extents of a Value, which needs an axis.
inline Dims with_an_axis(const Dims& dims) { return dims.padded_to(1, 1); }
// The result of an operation on arrays of both extents, with their last axes lined up.
Dims broadcast_dims(const Dims& a, const Dims& b);
// The extents on the axes from `first` to before `end`.
inline Dims part_of(const Dims& dims, int first, int end) {
  return {dims.begin() + first, dims.begin() + end};
}
Dims joined(Dims first, const Dims& second);
// 0, 1, ... rank - 1
Dims axes_up_to(int rank);
// As in "fp32[2x3]".
std::string to_string(const Array& array);

Array known_array(DataType type, const Dims& dims, std::shared_ptr<const Bytes> bytes);
Array empty_array(DataType type, const Dims& dims);
Array scalar(double number, DataType type);
Array integer_array(std::span<const int64_t> integers, const Dims& dims);
Array integer_scalar(int64_t integer);

// The elements of a known array.
std::vector<int64_t> integers_of(const Array& array);
std::vector<double> reals_of(const Array& array);

}  // namespace glassdnn::graph::model
