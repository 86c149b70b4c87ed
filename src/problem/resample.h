#pragma once

#include "problem/mapping.h"

namespace glassdnn {

// How the positions of y lie over those of x, on 1 to 3 spatial axes. On each axis, lengths are in
// units of 1 / `denominator` of a position of x.
//
// Pooling has denominators of 1, and combines `extent` positions from p * stride - pad on.
// Interpolation looks at that window's centre. `nearest` takes the nearest position, or the lower
// of two. `bilinear` mixes the two around it by distance.
struct ResampleWindow {
  enum class Mode : uint8_t {
    kNearest,
    kBilinear,
    kAverageWithPadding,
    kMaximum,
    kAverageWithoutPadding,
  };
  // What lies outside x. The average without padding never looks there.
  enum class Padding : uint8_t { kZero, kNegativeInfinity, kEdge };

  Mode mode = Mode::kMaximum;
  Padding padding = Padding::kNegativeInfinity;
  Dims extent, stride, pad, denominator;
  // Otherwise a maximum passes over NaN.
  bool propagates_nan = false;

  static constexpr auto fields() {
    using Self = ResampleWindow;
    return field_list(Field("", &Self::mode), Field("padding", &Self::padding),
                      Field("extent", &Self::extent), Field("stride", &Self::stride),
                      Field("pad", &Self::pad), Field("denominator", &Self::denominator),
                      Field("nan", &Self::propagates_nan));
  }
  bool pools() const { return mode > Mode::kBilinear; }
  // Where position p of y starts to read, in halves of the unit.
  int64_t start(int axis, int64_t p) const;
  bool operator==(const ResampleWindow&) const = default;
};

constexpr std::array<std::string_view, 5> names_of(ResampleWindow::Mode) {
  return {"nearest", "bilinear", "average_padded", "max", "average"};
}
constexpr std::array<std::string_view, 3> names_of(ResampleWindow::Padding) {
  return {"zero", "minus_infinity", "edge"};
}

// Pooling and interpolation with any padding. Every tensor has its own strides and type, and y any
// spatial extents.
//
// A maximum is the window's first largest value. Forward, the optional `indices` receive its place
// in the window, counted row-major. Backward they say where each gradient goes; without them, x is
// read to find that out.
struct Resample {
  static constexpr std::string_view kName = "resample";
  enum Operand { kX, kY, kDy, kDx, kIndices };

  Direction direction = Direction::kForward;
  ResampleWindow window;
  Tensor x, y;
  Tensor dy, dx;
  Tensor indices;

  static constexpr auto fields() {
    using Self = Resample;
    return field_list(Field("", &Self::direction), Field("window", &Self::window),
                      Field("x", &Self::x), Field("y", &Self::y), Field("dy", &Self::dy),
                      Field("dx", &Self::dx), Field("indices", &Self::indices));
  }
  bool is_forward() const { return direction == Direction::kForward; }
  // Tensors with the extents of x and of y, which are present in either direction.
  const Tensor& source() const { return is_forward() ? x : dx; }
  const Tensor& target() const { return is_forward() ? y : dy; }
  const Tensor& result() const { return is_forward() ? y : dx; }
  DataType compute_type() const;
  Uses uses(ScalarValues scalars) const;
  void complete();
  void validate() const;
  bool operator==(const Resample&) const = default;
};

}  // namespace glassdnn
