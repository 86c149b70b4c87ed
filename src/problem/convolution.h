#pragma once

#include "problem/activation.h"
#include "problem/fusion.h"

namespace glassdnn {

// One of the three passes of y[n, k, p] = sum of x[n, c, p * stride - pad + r * dilation] *
// w[k, c, r] over the channels c of k's group and the taps r, on 1 to 3 spatial axes.
//
// x, w and y also stand for their gradients: the pass says which of them is the result. That
// becomes
//   activation(alpha * sum + beta * addend + bias_scale * bias),
// which passes through the Fusion, and is rounded once. Plain alpha and beta blending passes the
// result as its own addend. An addend that is absent is never read.
struct Convolution : Fusion {
  static constexpr std::string_view kName = "conv";
  enum class Pass : uint8_t { kForward, kDataGradient, kFilterGradient };
  enum Operand { kX, kW, kY, kAddend, kBias };
  enum Scalar { kAlpha, kBeta, kBiasScale };

  Pass pass = Pass::kForward;
  // The two that are multiplied have one type, which may be int8. Forward, x may then be uint8. The
  // result has its own type.
  // w is K x (C / groups) x taps.
  Tensor x, w, y;
  Dims stride, pad, pad_end, dilation;
  // True convolution, where w's taps are reversed, rather than cross-correlation.
  bool flips = false;
  // fp32 inputs may be rounded to TF32.
  bool allows_tf32 = false;
  // In the result's type and extents.
  Tensor addend;
  // 1 x channels x 1..., in the result's type or the factors' compute type. Not for the filter
  // gradient.
  Tensor bias;
  ActivationFunction activation;

  static constexpr auto fields() {
    using Self = Convolution;
    return joined(field_list(Field("", &Self::pass), Field("x", &Self::x), Field("w", &Self::w),
                             Field("y", &Self::y), Field("stride", &Self::stride),
                             Field("pad", &Self::pad), Field("pad_end", &Self::pad_end),
                             Field("dilation", &Self::dilation), Field("flips", &Self::flips),
                             Field("tf32", &Self::allows_tf32), Field("addend", &Self::addend),
                             Field("bias", &Self::bias), Field("act", &Self::activation)),
                  fusion_fields());
  }

  // Of the factors.
  DataType type() const { return pass == Pass::kDataGradient ? w.type() : x.type(); }
  int spatial_rank() const { return x.rank() - 2; }
  int64_t groups() const { return x.dim(1) / w.dim(1); }
  int64_t taps() const { return w.spatial_dims().product(); }
  // How many positions of x a window spans on a spatial axis.
  int64_t reach(int axis) const { return (w.dim(axis + 2) - 1) * dilation[axis] + 1; }
  // Each pixel of y depends on the same pixel of x alone.
  bool is_pointwise() const {
    return taps() == 1 && stride.all_equal(1) && pad.all_equal(0) && pad_end.all_equal(0);
  }
  Operand result_operand() const;
  const Tensor& result() const;
  Tensor& tensor(Operand operand) { return *std::array{&x, &w, &y}.at(operand); }
  const Tensor& tensor(Operand operand) const { return *std::array{&x, &w, &y}.at(operand); }
  // The one that a prologue applies to.
  Operand first_factor() const { return pass == Pass::kDataGradient ? kY : kX; }
  // The two that are multiplied.
  std::array<const Tensor*, 2> gemm_inputs() const;
  // Whether the result is more than alpha * sum.
  bool has_epilogue() const {
    return addend.present() || bias.present() || !activation.is_identity() || !expression.empty();
  }
  double flops() const;

  // The extents that x, w and the window imply for y.
  Dims output_dims() const;
  // The same problem with leading spatial axes of extent 1 added. The Fusion is left as it is.
  Convolution with_spatial_rank(int axes) const;

  Uses uses(ScalarValues scalars) const;
  void complete();
  void validate() const;
  bool operator==(const Convolution&) const = default;
};

constexpr std::array<std::string_view, 3> names_of(Convolution::Pass) {
  return {"fwd", "dgrad", "wgrad"};
}

}  // namespace glassdnn
