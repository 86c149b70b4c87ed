// The checks of the problems that treat all axes alike.

#include <cmath>

#include "base/error.h"
#include "problem/arithmetic.h"
#include "problem/convolution.h"
#include "problem/dropout.h"
#include "problem/transform.h"

namespace glassdnn {
namespace {

// Two operands that one compute type serves.
void require_mixable(std::string_view name, const Tensor& tensor, std::string_view model_name,
                     const Tensor& model) {
  require_aligned(name, tensor);
  const auto is_wide_integer = [](DataType type) { return is_integer(type) && size_of(type) > 1; };
  if (is_wide_integer(tensor.type()) || is_wide_integer(model.type())) {
    fail(Status::kUnsupportedDataType,
         "{} is {} and {} is {}, but int32 and int64 are not supported here", name,
         name_of(tensor.type()), model_name, name_of(model.type()));
  }
  GLASSDNN_REQUIRE(compute_type_of(tensor.type()) == compute_type_of(model.type()),
                   "{} is {}, but {} is {}", name, name_of(tensor.type()), model_name,
                   name_of(model.type()));
}

}  // namespace

void Arithmetic::complete() {
  if (!y.present()) y = a;
  if (uses_b() && !b.present()) b = a;
}

void Arithmetic::validate() const {
  require_aligned("C", y);
  require_distinct_elements("C", y);
  const auto require_operand = [this](std::string_view name, const Tensor& tensor, bool is_used) {
    GLASSDNN_REQUIRE(is_used || !tensor.present(), "{} takes no {}", name_of(operation), name);
    if (!is_used) return;
    require_mixable(name, tensor, "C", y);
    require_broadcasts(name, tensor, "C", y);
  };
  require_operand("A", a, uses_a());
  require_operand("B", b, uses_b());
}

void Reduction::complete() {
  if (!y.present() && x.present()) y = x.dense_like(Dims::filled(x.rank(), 1));
}

void Reduction::validate() const {
  require_aligned("A", x);
  require_mixable("C", y, "A", x);
  require_broadcasts("C", y, "A", x);
  require_distinct_elements("C", y);
  if (!indices) return;
  GLASSDNN_REQUIRE(chooses(), "{} has no indices", name_of(operation));
  if (terms() > int64_t{1} << 32) {
    fail(Status::kNotSupported, "32-bit indices cannot number {} terms", terms());
  }
}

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

uint32_t Dropout::threshold() const {
  return static_cast<uint32_t>(std::lround(probability * 65536));
}

void Dropout::complete() {
  if (!y.present()) y = x;
}

void Dropout::validate() const {
  require_input("the input", x);
  require_like("the output", y, "the input", x);
  require_output("of dropout", y);
  GLASSDNN_REQUIRE(probability >= 0 && probability <= 1,
                   "the dropout probability {} is not between 0 and 1", probability);
}

}  // namespace glassdnn
