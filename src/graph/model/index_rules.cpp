// Operators that pick elements by their positions.

#include <cmath>

#include "base/error.h"
#include "graph/model/rule.h"

namespace glassdnn::graph::model {
namespace {

using enum Operator;

// A position outside its axis. It stays negative in sums with others, times their strides.
constexpr int64_t kNowhere = -kMaxElements;

// Each index as a position from 0 on, times `stride`.
Array offsets_of(const Array& indices, int64_t extent, int64_t stride, Builder& graph) {
  if (indices.is_known()) {
    for (const int64_t index : integers_of(indices)) {
      GLASSDNN_REQUIRE(index >= -extent && index < extent, "the index {} is outside an axis of {}",
                       index, extent);
    }
  }
  const Array wide = graph.convert(indices, DataType::kInt64), end = integer_scalar(extent);
  const Array is_inside =
      graph.apply(kAnd, {graph.apply(kGreaterEqual, {wide, integer_scalar(-extent)}),
                         graph.apply(kLess, {wide, end})});
  const Array offsets =
      graph.apply(kMul, {graph.apply(kFloorMod, {wide, end}), integer_scalar(stride)});
  return graph.apply(kSelect, {offsets, integer_scalar(kNowhere), is_inside});
}

// A run cannot fail on a GPU, so a bad index gives NaN, which shows in the results.
Array take_or_nan(const Array& x, int axis, const Array& offsets, Builder& graph) {
  Array y = graph.take(x, axis, offsets);
  if (offsets.is_known() || is_integer(x.type)) return y;
  const Dims dims = joined(offsets.dims, Dims::filled(x.rank() - axis - 1, 1));
  const Array is_bad = graph.apply(kLess, {graph.reshape(offsets, dims), integer_scalar(0)});
  return graph.apply(kSelect, {scalar(NAN, x.type), y, is_bad});
}

Arrays gather(const Call& call, Builder& graph) {
  const Array &x = call[0], &indices = call[1];
  const int axis = axis_among(call.integer("axis", 0), x.rank());
  const Array offsets = offsets_of(indices, x.dims[axis], 1, graph);
  if (!offsets.is_known() || offsets.elements() != 1) return {take_or_nan(x, axis, offsets, graph)};
  const Dims dims = joined(joined(part_of(x.dims, 0, axis), indices.dims), x.dims.from(axis + 1));
  return {graph.reshape(graph.slice(x, axis, integers_of(offsets)[0], 1), dims)};
}

// Adds each element's own position on an axis, times `stride`.
Array plus_position(const Array& offsets, int axis, int64_t stride, Builder& graph) {
  const Array positions = graph.count_to(offsets.dims[axis], axis, offsets.rank());
  return graph.apply(kAdd, {offsets, graph.apply(kMul, {positions, integer_scalar(stride)})});
}

Arrays gather_elements(const Call& call, Builder& graph) {
  const Array &x = call[0], &indices = call[1];
  GLASSDNN_REQUIRE(indices.rank() == x.rank(), "the inputs differ in rank");
  const int chosen = axis_among(call.integer("axis", 0), x.rank());
  const auto stride = [&](int axis) { return x.dims.from(axis + 1).product(); };
  Array offsets = offsets_of(indices, x.dims[chosen], stride(chosen), graph);
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (axis == chosen) continue;
    GLASSDNN_REQUIRE(indices.dims[axis] <= x.dims[axis], "the indices pass the data on axis {}",
                     axis);
    offsets = plus_position(offsets, axis, stride(axis), graph);
  }
  return {take_or_nan(graph.reshape(x, {x.elements()}), 0, offsets, graph)};
}

Arrays gather_nd(const Call& call, Builder& graph) {
  const Array &x = call[0], &indices = call[1];
  const int last = axis_among(-1, indices.rank());
  const int64_t given = call.integer("batch_dims", 0);
  GLASSDNN_REQUIRE(given >= 0 && given <= last && indices.dims[last] > 0 &&
                       given + indices.dims[last] <= x.rank(),
                   "the indices do not name {} batch axes and some more of the data", given);
  const auto batch = static_cast<int>(given), named = static_cast<int>(batch + indices.dims[last]);
  GLASSDNN_REQUIRE(part_of(x.dims, 0, batch) == part_of(indices.dims, 0, batch),
                   "the inputs differ on their batch axes");
  const Dims dims = part_of(indices.dims, 0, last);
  Array offsets = graph.expand(integer_scalar(0), dims);
  for (int axis = 0; axis < named; ++axis) {
    const int64_t stride = part_of(x.dims, axis + 1, named).product();
    if (axis < batch) {
      offsets = plus_position(offsets, axis, stride, graph);
    } else {
      const Array own = graph.reshape(graph.slice(indices, last, axis - batch, 1), dims);
      offsets = graph.apply(kAdd, {offsets, offsets_of(own, x.dims[axis], stride, graph)});
    }
  }
  const Dims rows = joined({part_of(x.dims, 0, named).product()}, x.dims.from(named));
  return {take_or_nan(graph.reshape(x, rows), 0, offsets, graph)};
}

// The positions inside an axis that those around it repeat.
Array repeated_positions(const Array& positions, int64_t extent, std::string_view mode,
                         Builder& graph) {
  const Array last = integer_scalar(extent - 1);
  if (mode == "edge")
    return graph.apply(kMin, {graph.apply(kMax, {positions, integer_scalar(0)}), last});
  if (mode == "wrap") return graph.apply(kFloorMod, {positions, integer_scalar(extent)});
  const Array phase = graph.apply(kFloorMod, {positions, integer_scalar(2 * (extent - 1))});
  return graph.apply(kSub, {last, graph.apply(kAbs, {graph.apply(kSub, {phase, last})})});
}

// Negative padding removes positions, and this applies only that.
Array crop(const Array& x, int axis, int64_t before, int64_t after, Builder& graph) {
  const int64_t first = std::max<int64_t>(-before, 0);
  const int64_t kept = x.dims[axis] - first + std::min<int64_t>(after, 0);
  GLASSDNN_REQUIRE(kept >= 0, "the padding removes more than axis {} has", axis);
  return graph.slice(x, axis, first, kept);
}

Array pad_axis(const Call& call, Array x, int axis, int64_t before, int64_t after, Builder& graph) {
  GLASSDNN_REQUIRE(std::min(before, after) >= -kMaxExtent && std::max(before, after) <= kMaxExtent,
                   "the padding {} and {} is too large", before, after);
  const int64_t ahead = std::max<int64_t>(before, 0), behind = std::max<int64_t>(after, 0);
  if (const std::string_view mode = call.text("mode", "constant"); mode != "constant") {
    x = crop(x, axis, before, after, graph);
    if (ahead + behind == 0) return x;
    const Array positions =
        graph.apply(kSub, {graph.count_to(ahead + x.dims[axis] + behind), integer_scalar(ahead)});
    return graph.take(x, axis, repeated_positions(positions, x.dims[axis], mode, graph));
  }
  const Array fill = call.has(2) ? graph.reshape(call[2], {}) : scalar(0, x.type);
  const auto margin = [&](int64_t extent) {
    Dims dims = x.dims;
    dims[axis] = extent;
    return graph.expand(fill, dims);
  };
  return crop(graph.concatenate({margin(ahead), x, margin(behind)}, axis), axis, before, after,
              graph);
}

Arrays pad(const Call& call, Builder& graph) {
  Array y = call[0];
  const Dims every = axes_up_to(y.rank());
  const auto axes = call.has(3) ? integers_of(call[3]) : std::vector(every.begin(), every.end());
  const std::vector<int64_t> pads = integers_of(call[1]);
  axis_mask(axes, y.rank());
  GLASSDNN_REQUIRE(pads.size() == 2 * axes.size(), "each axis needs padding for both ends");
  for (size_t entry = 0; entry < axes.size(); ++entry) {
    y = pad_axis(call, y, axis_among(axes[entry], y.rank()), pads[entry], pads[entry + axes.size()],
                 graph);
  }
  return {y};
}

constexpr auto kRules = std::to_array<Rule>({
    {"Gather", 1, "ti", "axis", gather},
    {"GatherElements", 11, "ti", "axis", gather_elements},
    {"GatherND", 11, "ti", "batch_dims", gather_nd},
    {"Pad", 11, "tk|tk", "mode=constant|edge|reflect|wrap", pad},
});

}  // namespace

std::span<const Rule> index_rules() { return kRules; }

}  // namespace glassdnn::graph::model
