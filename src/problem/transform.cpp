#include "problem/transform.h"

#include "base/error.h"
#include "problem/convolution.h"

namespace glassdnn {

DataType Transform::compute_type() const {
  const auto is_wide = [](DataType type) {
    return type == DataType::kFloat64 || type == DataType::kInt32;
  };
  return is_wide(x.type()) || is_wide(y.type()) ? DataType::kFloat64 : DataType::kFloat32;
}

void Transform::complete() {
  if (!y.present()) y = x;
  if (pad.empty()) pad = Dims::filled(x.rank(), 0);
}

void Transform::validate() const {
  require_aligned("x", x);
  require_aligned("y", y);
  require_distinct_elements("y", y);
  bool fits = x.rank() == y.rank() && pad.size() == x.rank();
  for (int axis = 0; fits && axis < x.rank(); ++axis) {
    fits = pad[axis] >= 0 && pad[axis] <= y.dim(axis) - x.dim(axis);
  }
  GLASSDNN_REQUIRE(fits, "y is {}, which does not hold x ({}) with padding {}", to_string(y.dims()),
                   to_string(x.dims()), to_string(pad));
}

Dims Im2Col::output_dims() const {
  require_input("x", x);
  require_per_axis("window", window, x.rank() - 2, 1);
  Dims filter{1, x.dim(1)};
  for (const int64_t extent : window) filter.push_back(extent);
  Convolution convolution;
  convolution.x = x;
  convolution.w = Tensor::channels_first(x.type(), filter);
  convolution.stride = stride;
  convolution.pad = convolution.pad_end = pad;
  convolution.dilation = dilation;
  Dims dims = convolution.output_dims();
  dims[1] = filter.product();
  return dims;
}

Tensor Im2Col::matrix() const {
  const Dims dims = output_dims();
  Dims swapped = dims;
  std::swap(swapped[0], swapped[1]);
  Dims strides = Tensor::channels_first(x.type(), swapped).strides();
  std::swap(strides[0], strides[1]);
  return {x.type(), dims, strides};
}

void Im2Col::complete() {
  if (stride.empty()) stride = Dims::filled(window.size(), 1);
  if (dilation.empty()) dilation = Dims::filled(window.size(), 1);
  if (pad.empty()) pad = Dims::filled(window.size(), 0);
  if (!y.present()) y = matrix();
}

void Im2Col::validate() const {
  const Dims dims = output_dims();
  require_output("y", y);
  require_same_type("y", y, "x", x);
  GLASSDNN_REQUIRE(y.dims() == dims, "y is {}, but the windows of x ({}) give {}",
                   to_string(y.dims()), to_string(x.dims()), to_string(dims));
}

Uses Transform::uses(ScalarValues /*scalars*/) const {
  using enum Use::Role;
  return {{kX, "x", x, kInput}, {kY, "y", y, result_role(accumulates)}};
}

Uses Im2Col::uses(ScalarValues /*scalars*/) const {
  using enum Use::Role;
  return {{kX, "x", x, kInput}, {kY, "y", y, kOutput}};
}

}  // namespace glassdnn
