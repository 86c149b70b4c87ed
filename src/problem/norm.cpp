#include "problem/norm.h"

#include <algorithm>

#include "base/error.h"

namespace glassdnn {
namespace {

constexpr int kChannelAxis = 1;

// By Norm::Operand.
constexpr std::array<Tensor Norm::*, Norm::kOperandCount> kMembers{&Norm::x,
                                                                   &Norm::y,
                                                                   &Norm::dy,
                                                                   &Norm::dx,
                                                                   &Norm::scale,
                                                                   &Norm::bias,
                                                                   &Norm::mean,
                                                                   &Norm::inverse_deviation,
                                                                   &Norm::scale_gradient,
                                                                   &Norm::bias_gradient};

bool divides_channels(const Norm& norm) {
  if (norm.groups.size() <= kChannelAxis) return false;
  return norm.groups[kChannelAxis] != 1 && norm.groups[kChannelAxis] != norm.x.dim(kChannelAxis);
}

// With two values in the place of the channel axis's.
Dims spliced(const Dims& values, int64_t outer, int64_t inner) {
  Dims result{values[0], outer, inner};
  for (const int64_t value : values.from(kChannelAxis + 1)) result.push_back(value);
  return result;
}

void require_groups(const Norm& norm) {
  const Tensor& x = norm.x;
  bool fits = norm.groups.size() == x.rank();
  for (int axis = 0; fits && axis < x.rank(); ++axis) {
    const int64_t count = norm.groups[axis];
    fits = count == 1 || count == x.dim(axis) ||
           (axis == kChannelAxis && count > 0 && x.dim(axis) % count == 0);
  }
  GLASSDNN_REQUIRE(fits, "x ({}) cannot be divided into {} groups", to_string(x.dims()),
                   to_string(norm.groups));
  if (divides_channels(norm) && x.rank() == kMaxRank) {
    fail(Status::kNotSupported, "groups of channels need x ({}) to have fewer than {} dimensions",
         to_string(x.dims()), kMaxRank);
  }
}

}  // namespace

std::array<Tensor, Norm::kOperandCount> Norm::tensors() const {
  std::array<Tensor, kOperandCount> all;
  std::ranges::transform(kMembers, all.begin(), [this](auto member) { return this->*member; });
  return all;
}

DataType Norm::compute_type() const {
  const bool has_fp64 = std::ranges::count(tensors(), DataType::kFloat64, &Tensor::type) > 0;
  return has_fp64 ? DataType::kFloat64 : DataType::kFloat32;
}

Norm Norm::with_whole_axes() const {
  if (!divides_channels(*this)) return *this;
  Norm whole = *this;
  const int64_t count = groups[kChannelAxis];
  whole.groups = spliced(groups, count, 1);
  for (const auto member : kMembers) {
    Tensor& tensor = whole.*member;
    if (!tensor.present()) continue;
    const int64_t outer = std::min(count, tensor.dim(kChannelAxis));
    const int64_t inner = tensor.dim(kChannelAxis) / outer;
    const int64_t stride = tensor.stride(kChannelAxis);
    tensor = {tensor.type(), spliced(tensor.dims(), outer, inner),
              spliced(tensor.strides(), stride * inner, stride), tensor.alignment()};
  }
  return whole;
}

void Norm::complete() {
  if (groups.empty() && inverse_deviation.present()) groups = inverse_deviation.dims();
  if (groups.empty() && x.present()) {
    groups = Dims::filled(x.rank(), 1);
    groups[0] = x.dim(0);
  }
  if (is_forward() && !y.present()) y = x;
  if (!is_forward() && !dy.present()) dy = x;
  if (!is_forward() && !dx.present()) dx = x;
}

void Norm::validate() const {
  require_input("x", x);
  require_groups(*this);
  const auto require_extents = [](std::string_view name, const Tensor& tensor, const Dims& dims,
                                  bool is_output) {
    (is_output ? require_output : require_input)(name, tensor);
    GLASSDNN_REQUIRE(tensor.dims() == dims, "{} is {}, but must be {}", name,
                     to_string(tensor.dims()), to_string(dims));
  };
  const auto require_parameter = [this](std::string_view name, const Tensor& tensor) {
    if (!tensor.present()) return;
    require_input(name, tensor);
    require_broadcasts(name, tensor, "x", x);
  };

  require_parameter("the scale", scale);
  GLASSDNN_REQUIRE(!rms || !mean.present(), "RMS norm has no mean");
  if (mean.present()) require_extents("the mean", mean, groups, is_forward());
  if (inverse_deviation.present()) {
    require_extents("the inverse deviation", inverse_deviation, groups, is_forward());
  }
  if (is_forward()) {
    GLASSDNN_REQUIRE(!dy.present() && !dx.present() && !parameter_gradient().present(),
                     "the forward pass has no gradients");
    require_parameter("the bias", bias);
    return require_extents("y", y, x.dims(), true);
  }

  GLASSDNN_REQUIRE(!y.present() && !bias.present(), "the backward pass has neither y nor a bias");
  GLASSDNN_REQUIRE(rms || mean.present() == inverse_deviation.present(),
                   "the backward pass needs both the mean and the inverse deviation, or neither");
  require_extents("dy", dy, x.dims(), false);
  require_extents("dx", dx, x.dims(), true);
  for (const auto& [name, gradient] : {std::pair("the scale's gradient", &scale_gradient),
                                       std::pair("the bias's gradient", &bias_gradient)}) {
    require_parameter(name, *gradient);
    if (gradient->present()) require_extents(name, *gradient, parameter_gradient().dims(), true);
  }
}

Uses Norm::uses(ScalarValues /*scalars*/) const {
  using enum Use::Role;
  const Use::Role statistic = is_forward() ? kOutput : kInput;
  return {{kX, "x", x, kInput},
          {kY, "y", y, kOutput},
          {kDy, "dy", dy, kInput},
          {kDx, "dx", dx, kOutput},
          {kScale, "scale", scale, kInput},
          {kBias, "bias", bias, kInput},
          {kMean, "mean", mean, statistic},
          {kInverseDeviation, "inverse deviation", inverse_deviation, statistic},
          {kScaleGradient, "dscale", scale_gradient, kOutput},
          {kBiasGradient, "dbias", bias_gradient, kOutput}};
}

}  // namespace glassdnn
