#pragma once

#include "problem/fields.h"

namespace glassdnn {

// y[i] = alpha * x[i - pad] + beta * y[i], with i an index on every axis. Outside x the first term
// is 0; y's extents are at least those of x plus `pad`. Unless `accumulates`, y is never read.
//
// Any type converts to any other, integers included. The arithmetic is fp64 if either type is fp64
// or int32, and fp32 otherwise; results are stored as store_element() does. y may be x itself if
// their types and layouts are equal. Vectorized and folded layouts are views with further axes, so
// axis 1 need not be the channels.
struct Transform {
  static constexpr std::string_view kName = "transform";
  enum Operand { kX, kY };
  enum Scalar { kAlpha, kBeta };

  Tensor x, y;
  Dims pad;  // Before x, on every axis.
  bool accumulates = false;

  static constexpr auto fields() {
    return field_list(Field("x", &Transform::x), Field("y", &Transform::y),
                      Field("pad", &Transform::pad), Field("accumulates", &Transform::accumulates));
  }
  bool pads() const { return x.dims() != y.dims(); }
  DataType compute_type() const;
  Uses uses(ScalarValues scalars) const;
  void complete();
  void validate() const;
  bool operator==(const Transform&) const = default;
};

// The windows of a convolution on 1 to 3 spatial axes, laid out as channels:
//   y[n, c * taps + t, p] = x[n, c, p * stride - pad + r * dilation], or 0 outside x,
// where t counts the taps r row-major, from the last one down if `flips`. y has any strides.
struct Im2Col {
  static constexpr std::string_view kName = "im2col";
  enum Operand { kX, kY };

  Tensor x, y;
  Dims window, stride, pad, dilation;
  bool flips = false;

  static constexpr auto fields() {
    using Self = Im2Col;
    return field_list(Field("x", &Self::x), Field("y", &Self::y), Field("window", &Self::window),
                      Field("stride", &Self::stride), Field("pad", &Self::pad),
                      Field("dilation", &Self::dilation), Field("flips", &Self::flips));
  }
  Dims output_dims() const;
  // The layout of cudnnIm2Col: dense, with axis 1 outermost, then the batch and the spatial axes.
  Tensor matrix() const;
  Uses uses(ScalarValues scalars) const;
  void complete();
  void validate() const;
  bool operator==(const Im2Col&) const = default;
};

}  // namespace glassdnn
