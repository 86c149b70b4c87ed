// Convolutions and pooling.

#include "base/error.h"
#include "base/math.h"
#include "graph/model/rule.h"

namespace glassdnn::graph::model {
namespace {

struct Window {
  Dims extent, stride, dilation, pad, pad_end;

  int64_t reach(int axis) const { return (extent[axis] - 1) * dilation[axis] + 1; }
};

std::vector<int64_t> values_of(const Call& call, std::string_view name, int count, int64_t least) {
  std::vector<int64_t> values = call.integers(name, std::vector(count, least));
  GLASSDNN_REQUIRE(std::ssize(values) == count && std::ranges::min(values) >= least,
                   "the attribute {} needs {} values of at least {}", name, count, least);
  return values;
}

Dims per_axis(const Call& call, std::string_view name, int64_t least) {
  const std::vector<int64_t> values = values_of(call, name, call[0].rank() - 2, least);
  return {values.data(), values.data() + values.size()};
}

// Without a filter, the window's extents come from an attribute.
Window window_of(const Call& call) {
  const Array& x = call[0];
  const int axes = x.rank() - 2;
  if (axes < 1 || axes > 3) fail(Status::kNotSupported, "the input needs 1 to 3 spatial axes");
  Window window{per_axis(call, "kernel_shape", 1), per_axis(call, "strides", 1),
                per_axis(call, "dilations", 1)};
  if (call.has(1)) {
    GLASSDNN_REQUIRE(call[1].rank() == x.rank() && call[1].elements() > 0,
                     "the filter needs elements, on as many axes as the input has");
    const Dims given = std::exchange(window.extent, call[1].dims.from(2));
    GLASSDNN_REQUIRE(!call.has("kernel_shape") || given == window.extent,
                     "kernel_shape is not the filter's");
  } else {
    GLASSDNN_REQUIRE(call.has("kernel_shape"), "the attribute kernel_shape is missing");
  }
  const std::string_view mode = call.text("auto_pad", "NOTSET");
  const std::vector<int64_t> pads = values_of(call, "pads", 2 * axes, 0);
  GLASSDNN_REQUIRE(mode == "NOTSET" || std::ranges::max(pads) == 0,
                   "it has both pads and auto_pad");
  for (int axis = 0; axis < axes; ++axis) {
    window.pad.push_back(pads[axis]);
    window.pad_end.push_back(pads[axis + axes]);
    if (!mode.starts_with("SAME")) continue;
    const int64_t extent = x.dims[axis + 2], stride = window.stride[axis];
    const int64_t covered = (ceil_div(extent, stride) - 1) * stride + window.reach(axis);
    const int64_t total = std::max<int64_t>(covered - extent, 0);
    window.pad[axis] = mode == "SAME_UPPER" ? total / 2 : total - total / 2;
    window.pad_end[axis] = total - window.pad[axis];
  }
  return window;
}

// How far the window can move within the padded input.
int64_t travel_of(const Window& window, const Array& x, int axis) {
  const int64_t padded = window.pad[axis] + x.dims[axis + 2] + window.pad_end[axis];
  GLASSDNN_REQUIRE(padded >= window.reach(axis), "the window covers {} positions of only {}",
                   window.reach(axis), padded);
  return padded - window.reach(axis);
}

// Whether the layer's int8 operands can go to tensor cores as they are, and be scaled afterwards.
bool multiplies_integers(const Call& call) {
  constexpr int64_t kVector = 16, kLongestSum = INT32_MAX / (128 * 128);
  const Array &x = call[0], &w = call[1];
  if (!x.quantized || !w.quantized) return false;
  const Array& scales = w.quantized->scale;
  const bool is_per_filter = scales.rank() == 0 || scales.rank() == w.rank();
  return x.quantized->scale.rank() == 0 && is_per_filter && w.dims[1] % kVector == 0 &&
         w.dims.from(1).product() <= kLongestSum;
}

// Every convolution reads and writes channels-last tensors, and what follows keeps that order.
Array convolve(const Call& call, const Window& window, Convolution::Pass pass, const Dims& dims,
               Builder& graph) {
  const DataType type = call[0].type;
  if (checked_elements(dims) == 0) return empty_array(type, dims);
  const bool is_int8 = pass == Convolution::Pass::kForward && multiplies_integers(call);
  const auto factor = [&](const Array& x) {
    return graph.value_of(graph.channels_last(is_int8 ? x.quantized->integers : x));
  };
  const DataType sum_type = is_int8 ? DataType::kInt32 : type;
  ConvolutionNode node{.pass = pass,
                       .x = factor(call[0]),
                       .w = factor(call[1]),
                       .y = graph.temporary(Tensor::channels_last(sum_type, dims)),
                       .stride = window.stride,
                       .pad = window.pad,
                       .pad_end = window.pad_end,
                       .dilation = window.dilation,
                       .precision = sum_type_of(sum_type)};
  if (pass == Convolution::Pass::kDataGradient) std::swap(node.x, node.y);
  Array sums = graph.add(std::move(node), dims);
  if (is_int8) {
    const Array scales = graph.apply(
        Operator::kMul, {call[0].quantized->scale, call[1].quantized->scale}, DataType::kFloat32);
    const Dims column = joined({scales.elements()}, Dims::filled(dims.size() - 2, 1));
    sums = graph.apply(Operator::kMul, {sums, graph.reshape(scales, column)}, type);
  }
  if (!call.has(2)) return sums;
  return graph.apply(Operator::kAdd, {sums, per_channel(call[2], dims[1], dims.size(), graph)});
}

Arrays convolution(const Call& call, Builder& graph) {
  const Window window = window_of(call);
  const Array &x = call[0], &w = call[1];
  const int64_t channels = w.dims[1] * call.integer("group", 1);
  GLASSDNN_REQUIRE(x.dims[1] == channels, "the filter takes {} channels", channels);
  Dims dims{x.dims[0], w.dims[0]};
  for (int axis = 0; axis < window.extent.size(); ++axis)
    dims.push_back(travel_of(window, x, axis) / window.stride[axis] + 1);
  return {convolve(call, window, Convolution::Pass::kForward, dims, graph)};
}

Arrays transposed_convolution(const Call& call, Builder& graph) {
  const Window window = window_of(call);
  const Array &x = call[0], &w = call[1];
  GLASSDNN_REQUIRE(x.dims[1] == w.dims[0], "the filter takes {} channels", w.dims[0]);
  const Dims extra = per_axis(call, "output_padding", 0);
  Dims dims{x.dims[0], w.dims[1] * call.integer("group", 1)};
  for (int axis = 0; axis < extra.size(); ++axis) {
    if (extra[axis] >= window.stride[axis])
      fail(Status::kNotSupported, "output_padding must be less than the stride");
    dims.push_back((x.dims[axis + 2] - 1) * window.stride[axis] + window.reach(axis) + extra[axis] -
                   window.pad[axis] - window.pad_end[axis]);
  }
  return {convolve(call, window, Convolution::Pass::kDataGradient, dims, graph)};
}

Array pool(const Call& call, ResampleWindow::Mode mode, ResampleWindow::Padding padding,
           Builder& graph) {
  const Array& x = call[0];
  const Window window = window_of(call);
  Dims dims = part_of(x.dims, 0, 2);
  for (int axis = 0; axis < window.extent.size(); ++axis) {
    if (std::max(window.pad[axis], window.pad_end[axis]) >= window.extent[axis])
      fail(Status::kNotSupported, "the padding must be less than the window");
    const int64_t travel = travel_of(window, x, axis), stride = window.stride[axis];
    const int64_t whole = travel / stride + 1;
    // One more window may hang over the end, if it starts inside the input.
    const bool overhangs = call.integer("ceil_mode", 0) != 0 && travel % stride != 0 &&
                           call.text("auto_pad", "NOTSET") == "NOTSET" &&
                           whole * stride < window.pad[axis] + x.dims[axis + 2];
    if (overhangs && mode == ResampleWindow::Mode::kAverageWithPadding)
      fail(Status::kNotSupported, "with count_include_pad, no window may pass the padding");
    dims.push_back(overhangs ? whole + 1 : whole);
  }
  if (checked_elements(dims) == 0) return empty_array(x.type, dims);
  // The padding is walked too, so a few bytes of attributes could take days.
  constexpr int64_t kSmallWindow = 1 << 16, kMostPlanes = 32;
  if (checked_elements(window.extent) >
      std::max(kSmallWindow, kMostPlanes * x.dims.from(2).product()))
    fail(Status::kNotSupported, "the window {} is nearly all padding", to_string(window.extent));
  const ResampleWindow resampling{mode,          padding,    window.extent,
                                  window.stride, window.pad, Dims::filled(window.extent.size(), 1),
                                  true};
  const Value from = graph.value_of(x), y = graph.temporary(layout_like(x, x.type, dims));
  return graph.add(ResampleNode{.window = resampling, .x = from, .y = y}, dims);
}

Arrays max_pool(const Call& call, Builder& graph) {
  if (call[0].type == DataType::kInt64) fail(Status::kNotSupported, "int64 cannot be pooled");
  return {pool(call, ResampleWindow::Mode::kMaximum, ResampleWindow::Padding::kNegativeInfinity,
               graph)};
}

Arrays average_pool(const Call& call, Builder& graph) {
  using enum ResampleWindow::Mode;
  const Window window = window_of(call);
  const bool counts_padding = call.integer("count_include_pad", 0) != 0 &&
                              !(window.pad.all_equal(0) && window.pad_end.all_equal(0));
  return {pool(call, counts_padding ? kAverageWithPadding : kAverageWithoutPadding,
               ResampleWindow::Padding::kZero, graph)};
}

constexpr auto kRules = std::to_array<Rule>({
    {"AveragePool", 7, "f",
     "kernel_shape strides pads dilations=1 auto_pad=NOTSET|VALID|SAME_UPPER|SAME_LOWER ceil_mode "
     "count_include_pad",
     average_pool},
    {"Conv", 1, "ff|f",
     "kernel_shape strides pads dilations auto_pad=NOTSET|VALID|SAME_UPPER|SAME_LOWER group",
     convolution},
    {"ConvTranspose", 1, "ff|f",
     "kernel_shape strides pads dilations auto_pad=NOTSET|VALID group output_padding",
     transposed_convolution},
    {"MaxPool", 1, "n",
     "kernel_shape strides pads dilations=1 auto_pad=NOTSET|VALID|SAME_UPPER|SAME_LOWER ceil_mode "
     "storage_order",
     max_pool},
});

}  // namespace

std::span<const Rule> window_rules() { return kRules; }

}  // namespace glassdnn::graph::model
