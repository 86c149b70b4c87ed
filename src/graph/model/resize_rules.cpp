// Resize. The usual upsampling is one resampling step. Any other picks rows along each axis.

#include <algorithm>
#include <numeric>

#include "base/error.h"
#include "graph/model/rule.h"

namespace glassdnn::graph::model {
namespace {

using enum Operator;

// How one axis changes. Its scale is a fraction, so that ties between positions stay exact.
struct Stretch {
  int64_t from = 1, to = 1;
  double numerator = 1, denominator = 1;

  bool keeps() const { return numerator == denominator; }
  bool ends_on_a_position() const {
    return static_cast<double>(from) * numerator == static_cast<double>(to) * denominator;
  }
};

struct Modes {
  bool is_linear;
  std::string_view coordinates, rounding;
};

std::vector<Stretch> stretches_of(const Call& call) {
  const Array& x = call[0];
  const auto is_given = [&](int input) { return call.has(input) && call[input].elements() > 0; };
  GLASSDNN_REQUIRE(is_given(2) != is_given(3), "it needs either scales or sizes");
  const std::vector<double> numbers = reals_of(call[is_given(2) ? 2 : 3]);
  const Dims every = axes_up_to(x.rank());
  const std::vector<int64_t> axes = call.integers("axes", {every.begin(), every.end()});
  axis_mask(axes, x.rank());
  GLASSDNN_REQUIRE(numbers.size() == axes.size(), "each axis needs a scale or a size");
  std::vector<Stretch> stretches;
  for (const int64_t extent : x.dims) stretches.push_back({extent, extent});
  for (size_t entry = 0; entry < axes.size(); ++entry) {
    Stretch& stretch = stretches[axis_among(axes[entry], x.rank())];
    const auto from = static_cast<double>(stretch.from);
    // In fp32, ten positions times 0.7 are seven, as the exporter meant.
    const double to =
        is_given(2) ? round_to(DataType::kFloat32, from * numbers[entry]) : numbers[entry];
    if (from == 0 && to == 0) continue;  // Such as an empty batch.
    GLASSDNN_REQUIRE(from > 0 && to >= 1 && to <= kMaxExtent,
                     "an axis of {} cannot become one of {}", from, to);
    stretch = {stretch.from, static_cast<int64_t>(to), numbers[entry], is_given(2) ? 1 : from};
  }
  return stretches;
}

bool is_resampling(const Stretch& stretch, const Modes& modes) {
  if (stretch.keeps()) return true;
  if (!stretch.ends_on_a_position()) return false;
  const bool is_centred = modes.coordinates == "half_pixel" ||
                          (modes.coordinates == "pytorch_half_pixel" && stretch.to > 1);
  if (modes.is_linear) return is_centred;
  const bool repeats = is_centred ? modes.rounding.starts_with("round")
                                  : modes.coordinates == "asymmetric" && modes.rounding == "floor";
  return repeats && stretch.to % stretch.from == 0;
}

Array resample(const Array& x, std::span<const Stretch> spatial, const Modes& modes,
               Builder& graph) {
  using Mode = ResampleWindow::Mode;
  ResampleWindow window{modes.is_linear ? Mode::kBilinear : Mode::kNearest,
                        ResampleWindow::Padding::kEdge};
  Dims dims = part_of(x.dims, 0, 2);
  for (const Stretch& stretch : spatial) {
    const int64_t common = std::gcd(stretch.from, stretch.to);
    window.extent.push_back(stretch.from / common);
    window.denominator.push_back(stretch.to / common);
    window.pad.push_back(0);
    dims.push_back(stretch.to);
  }
  window.stride = window.extent;
  const Value y = graph.temporary(layout_like(x, x.type, dims));
  return graph.add(ResampleNode{.window = window, .x = graph.value_of(x), .y = y}, dims);
}

Array real(double number) { return scalar(number, DataType::kFloat64); }

// Where each new position lies among the old ones, within their range.
Array sources_of(Stretch stretch, std::string_view mode, Builder& graph) {
  const auto last = static_cast<double>(stretch.from - 1);
  if (mode == "align_corners") {
    if (!stretch.ends_on_a_position()) {
      fail(Status::kNotSupported,
           "runtimes disagree on align_corners with a scale that gives a "
           "fraction of a position: give sizes");
    }
    stretch.numerator = static_cast<double>(stretch.to - 1);
    stretch.denominator = last;
  }
  const bool is_pytorch = mode == "pytorch_half_pixel";
  if (stretch.to == 1 && (is_pytorch || mode == "align_corners")) return graph.expand(real(0), {1});
  const Array half = real(is_pytorch || mode == "half_pixel" ? 0.5 : 0);
  Array place = graph.apply(kAdd, {half, graph.count_to(stretch.to)});
  place = graph.apply(
      kDiv, {graph.apply(kMul, {place, real(stretch.denominator)}), real(stretch.numerator)});
  place = graph.apply(kSub, {place, half});
  return graph.apply(kMin, {graph.apply(kMax, {place, real(0)}), real(last)});
}

Array resize_axis(const Array& x, int axis, const Stretch& stretch, const Modes& modes,
                  Builder& graph) {
  Array place = sources_of(stretch, modes.coordinates, graph);
  const auto rows = [&](Operator rounding) {
    return graph.take(x, axis, graph.convert(graph.apply(rounding, {place}), DataType::kInt32));
  };
  if (!modes.is_linear) {
    if (modes.rounding == "round_prefer_floor") place = graph.apply(kSub, {place, real(0.5)});
    if (modes.rounding == "round_prefer_ceil") place = graph.apply(kAdd, {place, real(0.5)});
    return rows(modes.rounding == "ceil" || modes.rounding == "round_prefer_floor" ? kCeil
                                                                                   : kFloor);
  }
  const auto weighted = [&](Operator rounding, const Array& weights) {
    const Array column = graph.reshape(graph.convert(weights, compute_type_of(x.type)),
                                       joined({stretch.to}, Dims::filled(x.rank() - axis - 1, 1)));
    return graph.apply(kMul, {rows(rounding), column});
  };
  const Array share = graph.apply(kSub, {place, graph.apply(kFloor, {place})});
  return graph.apply(
      kAdd, {weighted(kFloor, graph.apply(kSub, {real(1), share})), weighted(kCeil, share)});
}

Arrays resize(const Call& call, Builder& graph) {
  Array y = call[0];
  const Modes modes{call.text("mode", "nearest") == "linear",
                    call.text("coordinate_transformation_mode", "half_pixel"),
                    call.text("nearest_mode", "round_prefer_floor")};
  if (modes.is_linear && is_integer(y.type))
    fail(Status::kNotSupported, "only floating-point numbers can be interpolated");
  const std::vector<Stretch> stretches = stretches_of(call);
  const auto resamples = [&](const Stretch& each) { return is_resampling(each, modes); };
  if (!is_integer(y.type) && y.elements() > 0 && y.rank() >= 3 && y.rank() <= 5 &&
      stretches[0].keeps() && stretches[1].keeps() && std::ranges::all_of(stretches, resamples)) {
    return {resample(y, std::span(stretches).subspan(2), modes, graph)};
  }
  for (int axis = 0; axis < y.rank(); ++axis) {
    if (!stretches[axis].keeps()) y = resize_axis(y, axis, stretches[axis], modes, graph);
  }
  return {y};
}

// The region and the last two attributes concern only modes that are not supported.
constexpr auto kRules = std::to_array<Rule>({
    {"Resize", 11, "t|akk",
     "mode=nearest|linear axes antialias=0 exclude_outside=0 keep_aspect_ratio_policy=stretch "
     "coordinate_transformation_mode=half_pixel|pytorch_half_pixel|align_corners|asymmetric "
     "nearest_mode=round_prefer_floor|round_prefer_ceil|floor|ceil "
     "cubic_coeff_a extrapolation_value",
     resize},
});

}  // namespace

std::span<const Rule> resize_rules() { return kRules; }

}  // namespace glassdnn::graph::model
