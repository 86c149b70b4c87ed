// The resampling descriptor and its two operations.

#include <numeric>

#include "api/backend/operation.h"
#include "api/data_types.h"

namespace glassdnn::api::backend {
namespace {

// One length for each spatial axis, given as integers or as fractions.
struct Lengths {
  std::vector<cudnnFraction_t> fractions;

  int64_t in_units(int axis, int64_t denominator) const {
    return fractions[axis].numerator * (denominator / fractions[axis].denominator);
  }
};

void read(const Input& input, Lengths& lengths) {
  GLASSDNN_REQUIRE(input.count >= 1 && input.count <= 3, "{} takes 1 to 3 elements, not {}",
                   input.name, input.count);
  const bool is_whole = input.type == CUDNN_TYPE_INT64;
  if (!is_whole) require_type(input.name, input.type, CUDNN_TYPE_FRACTION);
  Lengths given;
  for (int64_t axis = 0; axis < input.count; ++axis) {
    const cudnnFraction_t fraction =
        is_whole ? cudnnFraction_t{static_cast<const int64_t*>(input.elements)[axis], 1}
                 : static_cast<const cudnnFraction_t*>(input.elements)[axis];
    GLASSDNN_REQUIRE(fraction.numerator >= 0 && fraction.denominator > 0 &&
                         std::max(fraction.numerator, fraction.denominator) <= INT32_MAX,
                     "{} has the element {}/{}", input.name, fraction.numerator,
                     fraction.denominator);
    const int64_t common = std::gcd(fraction.numerator, fraction.denominator);
    given.fractions.push_back({fraction.numerator / common, fraction.denominator / common});
  }
  lengths = given;
}

void write(const Output& output, const Lengths& lengths) {
  if (output.type != CUDNN_TYPE_INT64) {
    write_elements(output, CUDNN_TYPE_FRACTION, lengths.fractions.data(), lengths.fractions.size(),
                   sizeof(cudnnFraction_t));
    return;
  }
  Dims whole;
  for (const auto& [numerator, denominator] : lengths.fractions) {
    GLASSDNN_REQUIRE(denominator == 1, "{} has the fraction {}/{}", output.name, numerator,
                     denominator);
    whole.push_back(numerator);
  }
  backend::write(output, whole);
}

struct Resampler final : State {
  static constexpr const Kind* kKind = &kResampleKind;

  cudnnResampleMode_t mode = CUDNN_RESAMPLE_NEAREST;
  cudnnDataType_t precision = CUDNN_DATA_FLOAT;
  cudnnNanPropagation_t nan_propagation = CUDNN_PROPAGATE_NAN;
  cudnnPaddingMode_t padding = CUDNN_ZERO_PAD;
  int64_t axes = 0;
  Lengths extent, stride, pad, pad_end;

  ResampleWindow window;

  void finalize() override {
    window = {.mode = static_cast<ResampleWindow::Mode>(mode),
              .padding = static_cast<ResampleWindow::Padding>(padding),
              .propagates_nan = nan_propagation == CUDNN_PROPAGATE_NAN};
    // As in cuDNN, whatever the padding mode says.
    if (mode == CUDNN_RESAMPLE_BILINEAR) window.padding = ResampleWindow::Padding::kEdge;
    const std::array all{&extent, &stride, &pad, &pad_end};
    for (const Lengths* lengths : all) {
      GLASSDNN_REQUIRE(std::ssize(lengths->fractions) == axes,
                       "there are {} spatial dimensions, but a list of {} lengths", axes,
                       lengths->fractions.size());
    }
    for (int axis = 0; axis < axes; ++axis) {
      int64_t denominator = 1;
      for (const Lengths* lengths : all) {
        denominator = std::lcm(denominator, lengths->fractions[axis].denominator);
        GLASSDNN_REQUIRE(denominator <= INT32_MAX, "the common denominator of axis {} is {}", axis,
                         denominator);
      }
      window.denominator.push_back(denominator);
      window.extent.push_back(extent.in_units(axis, denominator));
      window.stride.push_back(stride.in_units(axis, denominator));
      window.pad.push_back(pad.in_units(axis, denominator));
    }
  }

  // The result may leave out windows at the end, but has none past the padding.
  void require_room(const Dims& source, const Dims& target) const {
    for (int axis = 0; axis < axes; ++axis) {
      const int64_t unit = window.denominator[axis];
      const int64_t room = source[axis + 2] * unit + window.pad[axis] +
                           pad_end.in_units(axis, unit) - window.extent[axis];
      const int64_t windows = room < 0 ? 0 : room / window.stride[axis] + 1;
      GLASSDNN_REQUIRE(target[axis + 2] <= windows, "y is {}, but axis {} of x ({}) has {} windows",
                       to_string(target), axis + 2, to_string(source), windows);
    }
  }
};

constexpr std::array kWindowAttributes{
    required<&Resampler::mode>(GLASSDNN_ATTR(RESAMPLE_MODE)),
    optional<&Resampler::precision>(GLASSDNN_ATTR(RESAMPLE_COMP_TYPE)),
    optional<&Resampler::nan_propagation>(GLASSDNN_ATTR(RESAMPLE_NAN_PROPAGATION)),
    optional<&Resampler::padding>(GLASSDNN_ATTR(RESAMPLE_PADDING_MODE)),
    required<&Resampler::axes>(GLASSDNN_ATTR(RESAMPLE_SPATIAL_DIMS)),
    required<&Resampler::extent>(GLASSDNN_ATTR(RESAMPLE_WINDOW_DIMS)),
    required<&Resampler::stride>(GLASSDNN_ATTR(RESAMPLE_STRIDES)),
    required<&Resampler::pad>(GLASSDNN_ATTR(RESAMPLE_PRE_PADDINGS)),
    required<&Resampler::pad_end>(GLASSDNN_ATTR(RESAMPLE_POST_PADDINGS)),
};

struct Sample final : Operation {
  Ref<Resampler> window;
  TensorRef x, y, indices, dy, dx;
  double alpha = 1, beta = 0;

  graph::Node node() const override {
    graph_type("resampling", window->precision);
    if (window->window.pools() && !window->window.denominator.all_equal(1)) {
      fail(Status::kNotSupported, "pooling with fractional windows is not supported");
    }
    graph::ResampleNode node{.window = window->window, .alpha = alpha, .beta = beta};
    const bool is_maximum = window->mode == CUDNN_RESAMPLE_MAXPOOL;
    if (is_maximum) node.indices = value_of(indices);
    if (kind == &kResampleForwardKind) {
      node.x = x->value();
      node.y = y->value();
    } else {
      node.direction = Direction::kBackward;
      node.dy = dy->value();
      node.dx = dx->value();
      if (is_maximum && !indices) node.x = value_of(x);
    }
    graph::validate(node);
    window->require_room(node.problem().source().dims(), node.problem().target().dims());
    return node;
  }
};

constexpr std::array kForwardAttributes{
    required<&Sample::window>(GLASSDNN_ATTR(OPERATION_RESAMPLE_FWD_DESC)),
    required<&Sample::x>(GLASSDNN_ATTR(OPERATION_RESAMPLE_FWD_XDESC)),
    required<&Sample::y>(GLASSDNN_ATTR(OPERATION_RESAMPLE_FWD_YDESC)),
    optional<&Sample::indices>(GLASSDNN_ATTR(OPERATION_RESAMPLE_FWD_IDXDESC)),
    optional<&Sample::alpha>(GLASSDNN_ATTR(OPERATION_RESAMPLE_FWD_ALPHA)),
    optional<&Sample::beta>(GLASSDNN_ATTR(OPERATION_RESAMPLE_FWD_BETA)),
};

constexpr std::array kBackwardAttributes{
    required<&Sample::window>(GLASSDNN_ATTR(OPERATION_RESAMPLE_BWD_DESC)),
    required<&Sample::dx>(GLASSDNN_ATTR(OPERATION_RESAMPLE_BWD_DXDESC)),
    required<&Sample::dy>(GLASSDNN_ATTR(OPERATION_RESAMPLE_BWD_DYDESC)),
    optional<&Sample::indices>(GLASSDNN_ATTR(OPERATION_RESAMPLE_BWD_IDXDESC)),
    optional<&Sample::x>(GLASSDNN_ATTR(OPERATION_RESAMPLE_BWD_XDESC)),
    optional<&Sample::y>(GLASSDNN_ATTR(OPERATION_RESAMPLE_BWD_YDESC)),
    optional<&Sample::alpha>(GLASSDNN_ATTR(OPERATION_RESAMPLE_BWD_ALPHA)),
    optional<&Sample::beta>(GLASSDNN_ATTR(OPERATION_RESAMPLE_BWD_BETA)),
};

}  // namespace

constexpr Kind kResampleKind = kind_of<Resampler>(GLASSDNN_KIND(RESAMPLE), kWindowAttributes);
constexpr Kind kResampleForwardKind =
    kind_of<Sample>(GLASSDNN_KIND(OPERATION_RESAMPLE_FWD), kForwardAttributes);
constexpr Kind kResampleBackwardKind =
    kind_of<Sample>(GLASSDNN_KIND(OPERATION_RESAMPLE_BWD), kBackwardAttributes);

}  // namespace glassdnn::api::backend
