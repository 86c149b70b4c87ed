// Operators that read extents, or rearrange elements without looking at them.

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/math.h"
#include "graph/model/rule.h"

namespace glassdnn::graph::model {
namespace {

Dims dims_of(const std::vector<int64_t>& list) { return {list.data(), list.data() + list.size()}; }

// Negative positions count from the end.
int64_t position_within(int64_t position, int64_t extent, int64_t least, int64_t most) {
  return std::max(least, std::min(most, position < 0 ? position + extent : position));
}

Arrays shape(const Call& call, Builder& /*graph*/) {
  const int rank = call[0].rank();
  const int64_t first = position_within(call.integer("start", 0), rank, 0, rank);
  const int64_t count = position_within(call.integer("end", rank), rank, first, rank) - first;
  return {integer_array(std::span(call[0].dims.begin() + first, count), {count})};
}

Arrays size(const Call& call, Builder& /*graph*/) { return {integer_scalar(call[0].elements())}; }

Arrays reshape(const Call& call, Builder& graph) {
  const Array& x = call[0];
  Dims dims = dims_of(integers_of(call[1]));
  int open = -1;
  for (int axis = 0; axis < dims.size(); ++axis) {
    if (dims[axis] == 0 && call.integer("allowzero", 0) == 0) {
      dims[axis] = x.dims[axis_among(axis, x.rank())];
    } else if (dims[axis] == -1 && open < 0) {
      dims[open = axis] = 1;
    }
  }
  if (open >= 0) {
    const int64_t others = checked_elements(dims);
    GLASSDNN_REQUIRE(others > 0, "an extent of -1 cannot stand beside one of 0");
    dims[open] = x.elements() / others;
  }
  return {graph.reshape(x, dims)};
}

Arrays flatten(const Call& call, Builder& graph) {
  const Array& x = call[0];
  const int64_t given = call.integer("axis", 1);
  const int axis = given == x.rank() ? x.rank() : axis_among(given, x.rank());
  return {graph.reshape(x, {part_of(x.dims, 0, axis).product(), x.dims.from(axis).product()})};
}

Arrays squeeze(const Call& call, Builder& graph) {
  const Array& x = call[0];
  const std::vector<int64_t> axes = call.list(1, "axes");
  const std::vector<bool> is_named = axis_mask(axes, x.rank());
  Dims dims;
  for (int axis = 0; axis < x.rank(); ++axis) {
    GLASSDNN_REQUIRE(!is_named[axis] || x.dims[axis] == 1, "axis {} has more than one position",
                     axis);
    if (axes.empty() ? x.dims[axis] != 1 : !is_named[axis]) dims.push_back(x.dims[axis]);
  }
  return {graph.reshape(x, dims)};
}

Arrays unsqueeze(const Call& call, Builder& graph) {
  const Array& x = call[0];
  const Dims axes = dims_of(call.list(1, "axes"));
  Dims dims;
  int next = 0;
  for (const bool is_new : axis_mask({axes.begin(), axes.end()}, x.rank() + axes.size()))
    dims.push_back(is_new ? 1 : x.dims[next++]);
  return {graph.reshape(x, dims)};
}

Arrays transpose(const Call& call, Builder& graph) {
  const Dims axes = axes_up_to(call[0].rank());
  std::vector<int64_t> reversed(axes.begin(), axes.end());
  std::ranges::reverse(reversed);
  return {graph.transpose(call[0], dims_of(call.integers("perm", reversed)))};
}

Arrays slice(const Call& call, Builder& graph) {
  Array y = call[0];
  const Dims starts = dims_of(integers_of(call[1])), ends = dims_of(integers_of(call[2]));
  const int count = starts.size();
  const Dims axes = call.has(3) ? dims_of(integers_of(call[3])) : axes_up_to(count);
  const Dims steps = call.has(4) ? dims_of(integers_of(call[4])) : Dims::filled(count, 1);
  GLASSDNN_REQUIRE(ends.size() == count && axes.size() == count && steps.size() == count,
                   "the starts, ends, axes and steps differ in length");
  axis_mask({axes.begin(), axes.end()}, y.rank());
  for (int entry = 0; entry < count; ++entry) {
    const int axis = axis_among(axes[entry], y.rank());
    const int64_t extent = y.dims[axis], step = std::clamp(steps[entry], -kMaxExtent, kMaxExtent);
    GLASSDNN_REQUIRE(step != 0, "a step is 0");
    if (extent == 0) continue;
    const int64_t back = step < 0 ? 1 : 0;
    const int64_t first = position_within(starts[entry], extent, 0, extent - back);
    const int64_t end = position_within(ends[entry], extent, -back, extent - back);
    const int64_t distance = std::max<int64_t>(step < 0 ? first - end : end - first, 0);
    y = graph.slice(y, axis, first, ceil_div(distance, std::abs(step)), step);
  }
  return {y};
}

Arrays split(const Call& call, Builder& graph) {
  const Array& x = call[0];
  const int axis = axis_among(call.integer("axis", 0), x.rank());
  const int64_t extent = x.dims[axis], parts = std::ssize(call.layer().outputs);
  std::vector<int64_t> sizes = call.list(1, "split");
  if (sizes.empty()) {
    GLASSDNN_REQUIRE(call.has("num_outputs") || extent % parts == 0,
                     "{} positions do not divide into {} parts", extent, parts);
    sizes.assign(parts, ceil_div(extent, parts));
    sizes.back() = extent - (parts - 1) * sizes.front();
  }
  GLASSDNN_REQUIRE(std::ssize(sizes) == parts && call.integer("num_outputs", parts) == parts,
                   "the number of parts is not that of the outputs");
  Arrays outputs;
  int64_t first = 0;
  for (const int64_t size : sizes) {
    GLASSDNN_REQUIRE(size >= 0 && size <= extent - first, "a part of {} does not fit", size);
    outputs.push_back(graph.slice(x, axis, std::exchange(first, first + size), size));
  }
  GLASSDNN_REQUIRE(first == extent, "the parts cover {} of {} positions", first, extent);
  return outputs;
}

Arrays concat(const Call& call, Builder& graph) {
  GLASSDNN_REQUIRE(call.has("axis"), "the attribute axis is missing");
  return {graph.concatenate(call.all(), axis_among(call.integer("axis", 0), call[0].rank()))};
}

Arrays expand(const Call& call, Builder& graph) {
  return {graph.expand(call[0], dims_of(integers_of(call[1])))};
}

Arrays tile(const Call& call, Builder& graph) {
  Array y = call[0];
  const Dims repeats = dims_of(integers_of(call[1]));
  GLASSDNN_REQUIRE(repeats.size() == y.rank(), "each axis needs a number of repeats");
  checked_elements(repeats);
  for (int axis = 0; axis < y.rank(); ++axis) {
    if (repeats[axis] == 1) continue;
    Dims dims = y.dims;
    y = graph.reshape(y, {part_of(dims, 0, axis).product(), 1, dims.from(axis).product()});
    dims[axis] *= repeats[axis];
    y = graph.reshape(graph.expand(y, {repeats[axis], 1}), dims);
  }
  return {y};
}

Arrays constant_of_shape(const Call& call, Builder& graph) {
  const Array value = call.has("value") ? call.array("value") : scalar(0, DataType::kFloat32);
  return {graph.expand(graph.reshape(value, {}), dims_of(integers_of(call[0])))};
}

// In exact integers, or else in the type's own arithmetic, as ONNX's other runtimes count.
double length_of_range(const Array& start, const Array& limit, const Array& step) {
  if (is_integer(start.type)) {
    const __int128_t distance = __int128_t{integers_of(limit)[0]} - integers_of(start)[0];
    const int64_t by = integers_of(step)[0];
    const __int128_t length = (distance + by - (by > 0 ? 1 : -1)) / by;
    return static_cast<double>(length);
  }
  const DataType real = compute_type_of(start.type);
  const double distance = round_to(real, reals_of(limit)[0] - reals_of(start)[0]);
  return std::ceil(round_to(real, distance / reals_of(step)[0]));
}

Arrays range(const Call& call, Builder& graph) {
  const Array start = graph.reshape(call[0], {}), step = graph.reshape(call[2], {});
  GLASSDNN_REQUIRE(call[1].type == start.type && step.type == start.type,
                   "the inputs differ in type");
  GLASSDNN_REQUIRE(reals_of(step)[0] != 0, "the step is 0");
  const double length = length_of_range(start, graph.reshape(call[1], {}), step);
  GLASSDNN_REQUIRE(length <= kMaxExtent, "the range has {} elements", length);
  const Array counts = graph.count_to(static_cast<int64_t>(std::max(length, 0.0)));
  const Array steps = graph.apply(Operator::kMul, {counts, step}, held_type_of(start.type));
  return {graph.convert(graph.apply(Operator::kAdd, {steps, start}), start.type)};
}

constexpr auto kRules = std::to_array<Rule>({
    {"Concat", 4, "t+", "axis", concat},
    {"ConstantOfShape", 9, "k", "value", constant_of_shape},
    {"Expand", 8, "tk", "", expand},
    {"Flatten", 1, "t", "axis", flatten},
    {"Range", 11, "kkk", "stash_type=1", range},
    {"Reshape", 5, "tk", "allowzero", reshape},
    {"Shape", 1, "t", "start end", shape},
    {"Size", 1, "t", "", size},
    {"Slice", 10, "tkk|kk", "", slice},
    {"Split", 2, "t|k", "axis split num_outputs", split, Rule::kAnyOutputs},
    {"Squeeze", 1, "t|k", "axes", squeeze},
    {"Tile", 6, "tk", "", tile},
    {"Transpose", 1, "t", "perm", transpose},
    {"Unsqueeze", 1, "t|k", "axes", unsqueeze},
});

}  // namespace

std::span<const Rule> shape_rules() { return kRules; }

}  // namespace glassdnn::graph::model
