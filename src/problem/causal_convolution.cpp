#include "problem/causal_convolution.h"

#include "base/error.h"

namespace glassdnn {
namespace {

// `dims` are the filter's extents before its taps.
void require_filter(std::string_view name, const Tensor& filter, const Tensor& x, Dims dims,
                    int64_t most_taps) {
  require_input(name, filter);
  require_same_type(name, filter, "x", x);
  const int64_t taps = filter.dim(filter.rank() - 1);
  dims.push_back(taps);
  GLASSDNN_REQUIRE(filter.dims() == dims, "{} is {}, but must be {}", name,
                   to_string(filter.dims()), to_string(dims));
  if (taps > most_taps) {
    fail(Status::kNotSupported, "{} has {} taps, but the limit is {}", name, taps, most_taps);
  }
}

Tensor gradient_of(const Tensor& parameter) {
  if (!parameter.present()) return {};
  const DataType type = compute_type_of(parameter.type());
  return {type, parameter.dims(), parameter.strides(),
          std::max(parameter.alignment(), size_of(type))};
}

}  // namespace

Tensor CausalConvolution::tensor(Operand operand) const {
  const auto sequences = [&] {
    return x.dense_like({batch(), channels(), length()}).with_alignment(x.alignment());
  };
  switch (operand) {
    case kX:
      return x;
    case kY:
      return is_forward() || is_gated() ? sequences() : Tensor();
    case kDy:
      return is_forward() ? Tensor() : sequences();
    case kDx:
      return is_forward() ? Tensor() : x;
    case kGated:
      return is_forward() && is_gated() ? sequences() : Tensor();
    case kW:
      return w;
    case kBias:
      return w.dense_like({1, channels(), 1}).with_alignment(w.alignment());
    case kProjection:
      return projection;
    default:
      return is_forward() ? Tensor() : gradient_of(tensor(Operand(operand - kDw + kW)));
  }
}

void CausalConvolution::validate() const {
  require_input("x", x);
  require_int_extents("x", x);
  if (is_gated()) {
    GLASSDNN_REQUIRE(x.rank() == 4 && x.dim(2) == kProjections,
                     "x is {}, but with a projection it must be batch x channels x 3 x length",
                     to_string(x.dims()));
    GLASSDNN_REQUIRE(!silu, "the gated form has no activation");
    require_filter("the projection", projection, x, {1, channels(), kProjections},
                   kMostProjectionTaps);
  } else {
    GLASSDNN_REQUIRE(x.rank() == 3, "x is {}, but must be batch x channels x length",
                     to_string(x.dims()));
  }
  require_filter("the filter", w, x, {1, channels()}, kMostTaps);
  if (is_gated() && (is_channels_last() || !projection.is_channels_first())) {
    fail(Status::kUnsupportedLayout, "the gated form takes dense channels-first tensors only");
  }
  if (is_channels_last() && !(x.is_channels_last() && w.is_channels_last())) {
    fail(Status::kUnsupportedLayout, "x ({}) and w ({}) must be dense, in the same order",
         to_string(x), to_string(w));
  }
}

Uses CausalConvolution::uses(ScalarValues /*scalars*/) const {
  using enum Use::Role;
  const auto use = [&](Operand operand, std::string_view name, Use::Role role) {
    return Use{operand, name, tensor(operand), role};
  };
  return {use(kX, "x", kInput),
          use(kY, "y", is_forward() ? kOutput : kInput),
          use(kDy, "dy", kInput),
          use(kDx, "dx", kOutput),
          use(kGated, "gated", kOutput),
          use(kW, "w", kInput),
          use(kBias, "bias", kInput),
          use(kProjection, "projection", kInput),
          use(kDw, "dw", kBoth),
          use(kDbias, "dbias", kBoth),
          use(kDprojection, "dprojection", kBoth)};
}

}  // namespace glassdnn
