#include "problem/convolution.h"

#include <climits>

#include "base/error.h"
#include "problem/broadcast.h"

namespace glassdnn {
namespace {

Tensor with_rank(const Tensor& tensor, int rank) {
  if (!tensor.present()) return tensor;
  const auto widen = [rank](const Dims& values) {
    Dims widened{values[0], values[1]};
    for (const int64_t value : values.from(2).padded_to(rank - 2, 1)) widened.push_back(value);
    return widened;
  };
  return {tensor.type(), widen(tensor.dims()), widen(tensor.strides()), tensor.alignment()};
}

}  // namespace

Convolution::Operand Convolution::result_operand() const {
  return pass == Pass::kForward ? kY : pass == Pass::kDataGradient ? kX : kW;
}

const Tensor& Convolution::result() const { return tensor(result_operand()); }

std::array<const Tensor*, 2> Convolution::gemm_inputs() const {
  return {pass == Pass::kDataGradient ? &y : &x, pass == Pass::kFilterGradient ? &y : &w};
}

double Convolution::flops() const {
  return 2 * static_cast<double>(y.elements()) * static_cast<double>(w.dim(1) * taps());
}

Dims Convolution::output_dims() const {
  const int axes = spatial_rank();
  GLASSDNN_REQUIRE(axes >= 1 && axes <= 3, "x ({}) needs 1 to 3 spatial axes", to_string(x));
  GLASSDNN_REQUIRE(w.rank() == x.rank(), "w is {}, but x ({}) has {} dimensions",
                   to_string(w.dims()), to_string(x.dims()), x.rank());
  require_int_extents("x", x);
  require_int_extents("w", w);
  require_per_axis("stride", stride, axes, 1);
  require_per_axis("padding", pad, axes, 0);
  require_per_axis("end padding", pad_end, axes, 0);
  require_per_axis("dilation", dilation, axes, 1);
  GLASSDNN_REQUIRE(x.dim(1) % w.dim(1) == 0, "x has {} channels, which is no multiple of w's {}",
                   x.dim(1), w.dim(1));
  GLASSDNN_REQUIRE(w.dim(0) % groups() == 0, "w's {} filters do not divide into {} groups",
                   w.dim(0), groups());
  Dims dims{x.dim(0), w.dim(0)};
  for (int axis = 0; axis < axes; ++axis) {
    const int64_t padded = x.dim(axis + 2) + pad[axis] + pad_end[axis];
    GLASSDNN_REQUIRE(reach(axis) <= padded,
                     "on spatial axis {}, w ({}) with dilation {} covers {} elements, but x ({}) "
                     "with padding has {}",
                     axis, to_string(w.dims()), dilation[axis], reach(axis), to_string(x.dims()),
                     padded);
    if (padded > INT_MAX) {
      fail(Status::kNotSupported, "x with padding has an extent of {}, above {}", padded, INT_MAX);
    }
    dims.push_back((padded - reach(axis)) / stride[axis] + 1);
  }
  return dims;
}

Convolution Convolution::with_spatial_rank(int axes) const {
  Convolution widened = *this;
  for (Tensor* tensor : {&widened.x, &widened.w, &widened.y, &widened.addend, &widened.bias}) {
    *tensor = with_rank(*tensor, axes + 2);
  }
  widened.stride = stride.padded_to(axes, 1);
  widened.dilation = dilation.padded_to(axes, 1);
  widened.pad = pad.padded_to(axes, 0);
  widened.pad_end = pad_end.padded_to(axes, 0);
  return widened;
}

void Convolution::complete() {
  if (stride.empty()) stride = Dims::filled(spatial_rank(), 1);
  if (dilation.empty()) dilation = Dims::filled(spatial_rank(), 1);
  if (pad.empty()) pad = Dims::filled(spatial_rank(), 0);
  if (pad_end.empty()) pad_end = pad;
  if (!y.present()) y = x.dense_like(output_dims());
}

void Convolution::validate() const {
  if (pass == Pass::kForward) {
    const bool is_unsigned = x.type() == DataType::kUint8 && w.type() == DataType::kInt8;
    require_factors("x", is_unsigned ? Tensor(w.type(), x.dims(), x.strides()) : x, "w", w);
  }
  if (pass == Pass::kDataGradient) require_factors("w", w, "y", y);
  if (pass == Pass::kFilterGradient) require_factors("x", x, "y", y);
  const Dims dims = output_dims();
  GLASSDNN_REQUIRE(y.dims() == dims,
                   "y is {}, but x ({}) and w ({}) with stride {}, padding {} and {} and dilation "
                   "{} give {}",
                   to_string(y.dims()), to_string(x.dims()), to_string(w.dims()), to_string(stride),
                   to_string(pad), to_string(pad_end), to_string(dilation), to_string(dims));
  validate_fusion(tensor(first_factor()), std::array{"x", "w", "y"}.at(result_operand()), result(),
                  /*takes_bits=*/pass != Pass::kFilterGradient);
  if (addend.present()) {
    require_aligned("z", addend);
    require_same_type("z", addend, "the output", result());
    GLASSDNN_REQUIRE(addend.dims() == result().dims(), "z is {}, but the output is {}",
                     to_string(addend.dims()), to_string(result().dims()));
  }
  if (bias.present()) {
    require_input("the bias", bias);
    GLASSDNN_REQUIRE(pass != Pass::kFilterGradient, "a filter gradient takes no bias");
    GLASSDNN_REQUIRE(bias.dims() == per_channel_dims(result()), "the bias is {}, but must be {}",
                     to_string(bias.dims()), to_string(per_channel_dims(result())));
    if (bias.type() != compute_type_of(type())) {
      require_same_type("the bias", bias, "the output", result());
    }
  }
  activation.validate();
}

Uses Convolution::uses(ScalarValues /*scalars*/) const {
  using enum Use::Role;
  Uses listed{{kX, "x", x, kInput},
              {kW, "w", w, kInput},
              {kY, "y", y, kInput},
              {kBias, "bias", bias, kInput},
              {kAddend, "addend", addend, kInput}};
  listed[result_operand()].role = kOutput;
  return with_fusion(listed);
}

}  // namespace glassdnn
