#pragma once

#include "problem/mapping.h"

namespace glassdnn {

// A depthwise convolution along time that sees only the past. With K taps, and zeros before t = 0:
//   (w * x)[t] = sum over k of w[k] * x[t - (K - 1) + k]
//
// Plain: x is batch x channels x length, and w is 1 x channels x K. Both are dense, with channels
//   first or last.
//     y = w * x + bias, then SiLU if `silu`
// Gated, as in Hyena: x is batch x channels x 3 x length, and `projection` is 1 x channels x 3 x
//   taps. All have channels first.
//     p = projection * x,  v = p[1] p[2],  y = w * v + bias v,  gated = p[0] y
//   The backward pass reads y, and its dy is the gradient of `gated`.
//
// The backward pass overwrites dx, and adds to the parameters' gradients, which have the compute
// type. x's alignment holds for y, gated, dy and dx too. No result may overlap another operand.
struct CausalConvolution {
  static constexpr std::string_view kName = "causal_conv";
  static constexpr int64_t kMostTaps = 256, kMostProjectionTaps = 32;
  static constexpr int kProjections = 3;
  enum Operand { kX, kY, kDy, kDx, kGated, kW, kBias, kProjection, kDw, kDbias, kDprojection };

  Direction direction = Direction::kForward;
  Tensor x, w, projection;
  bool silu = false;

  static constexpr auto fields() {
    using Self = CausalConvolution;
    return field_list(Field("", &Self::direction), Field("x", &Self::x), Field("w", &Self::w),
                      Field("projection", &Self::projection), Field("silu", &Self::silu));
  }
  bool is_forward() const { return direction == Direction::kForward; }
  bool is_gated() const { return projection.present(); }
  bool is_channels_last() const { return !x.is_channels_first() || !w.is_channels_first(); }
  int64_t batch() const { return x.dim(0); }
  int64_t channels() const { return x.dim(1); }
  int64_t length() const { return x.dim(x.rank() - 1); }
  int64_t taps() const { return w.dim(2); }
  int64_t projection_taps() const { return is_gated() ? projection.dim(3) : 0; }
  // Absent if this pass has no such operand.
  Tensor tensor(Operand operand) const;

  Uses uses(ScalarValues scalars) const;
  void complete() {}
  void validate() const;
  bool operator==(const CausalConvolution&) const = default;
};

}  // namespace glassdnn
