#include "cuda/ops/convolution/relayout/packed_routes.h"

#include <algorithm>
#include <climits>
#include <utility>

#include "base/math.h"
#include "cuda/ops/convolution/sm90/hopper_common.h"

namespace glassdnn::cuda::convolution {
namespace {

using Pass = Convolution::Pass;

constexpr int64_t kFewChannels = 8;
constexpr int64_t kMostIndex = 1 << 29;  // For the kernels that unfold and spread.

int64_t vector_elements(DataType type) { return kFullAlignment / size_of(type); }

// A dense tensor with its axes in `order`, outermost first. The outermost stride is rounded up to
// 16 bytes.
Tensor in_order(const Tensor& tensor, const Dims& order) {
  Dims strides = tensor.dims();
  int64_t stride = 1;
  for (int place = order.size() - 1; place >= 0; --place) {
    const auto axis = static_cast<int>(order[place]);
    strides[axis] = place == 0 ? round_up(stride, vector_elements(tensor.type())) : stride;
    stride *= tensor.dim(axis);
  }
  return {tensor.type(), tensor.dims(), strides};
}

// Axis 1 is the outermost. Axis 0 comes after it, or is the innermost.
Tensor with_channels_outside(const Tensor& tensor, bool first_is_innermost) {
  Dims order{1};
  if (!first_is_innermost) order.push_back(0);
  for (int axis = 2; axis < tensor.rank(); ++axis) order.push_back(axis);
  if (first_is_innermost) order.push_back(0);
  return in_order(tensor, order);
}

// A 1x1 filter with a stride meets only some pixels of x.
bool skips_pixels(const Convolution& problem) {
  return problem.taps() == 1 && !problem.stride.all_equal(1) && problem.pad.all_equal(0) &&
         problem.pad_end.all_equal(0);
}

// A view of x without the skipped pixels, so that they are not copied.
Convolution without_skipped_pixels(Convolution problem) {
  if (problem.pass == Pass::kDataGradient || !skips_pixels(problem)) return problem;
  Dims dims = problem.x.dims();
  Dims strides = problem.x.strides();
  for (int axis = 2; axis < dims.size(); ++axis) {
    dims[axis] = problem.y.dim(axis);
    strides[axis] *= std::exchange(problem.stride[axis - 2], 1);
  }
  problem.x = {problem.x.type(), dims, strides, problem.x.alignment()};
  return problem;
}

// With stride 1, the data gradient is the forward pass of a convolution from dy to dx with a
// transposed and flipped filter, and the filter gradient is that convolution's. If dy has few
// channels, this resembles a network's first layer.
std::optional<Convolution> mirrored(Convolution problem) {
  const bool to_filter = problem.pass == Pass::kFilterGradient;
  if (problem.pass == Pass::kForward || problem.groups() != 1 || !problem.stride.all_equal(1) ||
      problem.y.dim(1) >= std::min(problem.x.dim(1), kFewChannels) ||
      (to_filter && problem.has_epilogue())) {
    return std::nullopt;
  }
  for (int axis = 0; axis < problem.spatial_rank(); ++axis) {
    for (Dims* pad : {&problem.pad, &problem.pad_end}) {
      (*pad)[axis] = problem.reach(axis) - 1 - (*pad)[axis];
      if ((*pad)[axis] < 0) return std::nullopt;
    }
  }
  std::swap(problem.x, problem.y);
  problem.w = hopper::transposed(problem.w);
  problem.flips = !problem.flips;
  if (!to_filter) problem.pass = Pass::kForward;
  return problem;
}

// Uses `copy` in the operand's place, unless it already has one.
void pack(Route& route, Convolution::Operand operand, const Tensor& copy) {
  Convolution& packed = route.packed;
  Tensor& tensor = packed.tensor(operand);
  if (copy == tensor || std::ranges::count(route.packings, operand, &Packing::operand) > 0) return;
  route.packings.push_back(
      {operand, std::exchange(tensor, copy), copy, operand == packed.result_operand()});
}

// The result stays where it is, unless it must grow.
void pack_channels_last(Route& route, Convolution::Operand operand, const Dims& dims) {
  const Convolution& packed = route.packed;
  const bool is_result = operand == packed.result_operand();
  if (is_result && dims == packed.result().dims()) return;
  const DataType type = packed.tensor(operand).type();
  pack(route, operand, Tensor::channels_last(type, dims));
}

// Pixels must be multiples of 16 bytes. Whole lines load faster, and are taken if they add little.
int64_t padded_channels(const Tensor& tensor, DataType type) {
  const int64_t channels = round_up(tensor.dim(1), vector_elements(type));
  const int64_t in_lines = round_up(channels, line_elements(type));
  return channels > tensor.dim(1) && in_lines <= channels + channels / 8 ? in_lines : channels;
}

// With zeros after x's channels, y's, or both.
Route channels_last(Route route, bool pads_x = false, bool pads_y = false) {
  Dims x = route.packed.x.dims();
  Dims w = route.packed.w.dims();
  Dims y = route.packed.y.dims();
  if (pads_x) x[1] = w[1] = padded_channels(route.packed.x, route.packed.type());
  if (pads_y) y[1] = w[0] = padded_channels(route.packed.y, route.packed.type());
  pack_channels_last(route, Convolution::kX, x);
  pack_channels_last(route, Convolution::kW, w);
  pack_channels_last(route, Convolution::kY, y);
  return route;
}

// Makes every operand channels-last. In TF32, wgmma prefers one operand to be K-major: a data
// gradient's filter, or a filter gradient's dy, in its own planes or else in a row for each filter.
// Such a filter also lets dx have any number of channels.
void add_layouts(std::vector<Route>& routes, const Route& start) {
  const Convolution& problem = start.packed;
  const bool is_tf32 = problem.type() == DataType::kFloat32;
  const bool has_whole_vectors = problem.x.dim(1) % vector_elements(problem.type()) == 0;
  Route route = start;
  if (problem.pass == Pass::kDataGradient &&
      (is_tf32 || (problem.groups() == 1 && !has_whole_vectors))) {
    pack_channels_last(route, Convolution::kY, problem.y.dims());
    pack(route, Convolution::kW, with_channels_outside(problem.w, /*first_is_innermost=*/true));
    routes.push_back(route);
  } else if (problem.groups() == 1 && problem.pass == Pass::kFilterGradient && is_tf32) {
    pack_channels_last(route, Convolution::kX, problem.x.dims());
    routes.push_back(route);
    pack(route, Convolution::kY, with_channels_outside(problem.y, /*first_is_innermost=*/false));
    routes.push_back(route);
  }
  routes.push_back(channels_last(start));
}

// In a channels-last copy of x with its padding written out, a row of a window is contiguous. It
// can then stand for the channels of one pixel, where pixels overlap. That fills the K steps that a
// few channels would leave mostly empty.
std::optional<Route> with_folded_rows(const Convolution& problem) {
  const int last = problem.x.rank() - 1;
  const int64_t channels = round_up(problem.x.dim(1), vector_elements(problem.type()));
  const int64_t line = line_elements(problem.type());
  const bool to_filter = problem.pass == Pass::kFilterGradient;
  if (problem.pass == Pass::kDataGradient || problem.flips || problem.dilation[last - 2] != 1 ||
      channels > line / 4 || problem.w.dim(last) == 1 || (to_filter && problem.has_epilogue())) {
    return std::nullopt;
  }
  // A filter gradient's rows are whole lines. The results for the extra taps are dropped.
  const int64_t taps = round_up(problem.w.dim(last), to_filter ? line / channels : 1);
  const int64_t width = (problem.y.dim(last) - 1) * problem.stride[last - 2] + taps;
  Dims pad = Dims::filled(last + 1, 0);
  pad[last] = problem.pad[last - 2];
  if (width <= pad[last]) return std::nullopt;
  const auto resized = [&](const Tensor& tensor, int64_t dim_1, int64_t length) {
    Dims dims = tensor.dims();
    dims[1] = dim_1;
    dims[last] = length;
    return dims;
  };

  Route route{problem, {}};
  Convolution& folded = route.packed;
  const Tensor& x = problem.x;
  folded.x = {x.type(), resized(x, x.dim(1), std::min(x.dim(last), width - pad[last])), x.strides(),
              x.alignment()};
  const Tensor x_copy = Tensor::channels_last(x.type(), resized(x, channels, width));
  const Tensor w_copy = Tensor::channels_last(problem.w.type(), resized(problem.w, channels, taps));
  route.packings = {{Convolution::kX, folded.x, x_copy, false, pad},
                    {Convolution::kW, problem.w, w_copy, to_filter}};
  Dims strides = x_copy.strides();
  strides[last] = channels * std::exchange(folded.stride[last - 2], 1);
  folded.x = {x.type(), resized(x, taps * channels, problem.y.dim(last)), strides};
  folded.w = Tensor::channels_last(w_copy.type(), resized(problem.w, taps * channels, 1));
  folded.pad[last - 2] = folded.pad_end[last - 2] = 0;
  return route;
}

// If x's windows, written out, are no larger than the tensors, they leave a 1x1 filter. That suits
// patch embeddings, and small windows of very few channels.
std::optional<Route> with_unfolded_windows(const Convolution& problem) {
  const auto& [x, w, y] = std::tie(problem.x, problem.w, problem.y);
  const bool to_filter = problem.pass == Pass::kFilterGradient;
  const Dims ones = Dims::filled(problem.spatial_rank(), 1);
  const Dims zeros = Dims::filled(problem.spatial_rank(), 0);
  const int64_t size_k = round_up(x.dim(1) * problem.taps(), vector_elements(x.type()));
  Dims x_dims = y.dims();
  Dims w_dims = Dims::filled(w.rank(), 1);
  x_dims[1] = w_dims[1] = size_k;
  w_dims[0] = w.dim(0);
  const int64_t pad = std::max(std::ranges::max(problem.pad), std::ranges::max(problem.pad_end));
  if (problem.pass == Pass::kDataGradient || (to_filter && problem.has_epilogue()) ||
      std::max(size_k, y.elements() / y.dim(1)) > kMostIndex ||
      std::max({x.span(), w.span(), x_dims.product() / vector_elements(x.type()), pad}) >
          kMostIndex ||
      x_dims.product() > x.elements() + y.elements()) {
    return std::nullopt;
  }

  Route route{problem, {}};
  Convolution& unfolded = route.packed;
  unfolded.x = Tensor::channels_last(x.type(), x_dims);
  unfolded.w = Tensor::channels_last(w.type(), w_dims);
  unfolded.stride = unfolded.dilation = ones;
  unfolded.pad = unfolded.pad_end = zeros;
  unfolded.flips = false;
  const bool is_inner = w.is_channels_last();
  route.packings.push_back({.operand = Convolution::kX,
                            .original = x,
                            .copy = unfolded.x,
                            .windows = Windows{w.spatial_dims(), problem.stride, problem.pad,
                                               problem.dilation, problem.flips, is_inner}});
  Dims strides =
      (is_inner ? Tensor::channels_last : Tensor::channels_first)(w.type(), w.dims()).strides();
  strides[0] = size_k;
  const Tensor rows(w.type(), w.dims(), strides);
  if (rows == w && w.elements() == unfolded.w.elements()) return route;
  Packing filter{Convolution::kW, w, to_filter ? rows : unfolded.w, to_filter};
  if (!to_filter) filter.windows = {w.spatial_dims(), ones, zeros, ones, false, is_inner};
  route.packings.push_back(filter);
  return route;
}

// Some kernels would write a channels-first result in pieces smaller than a sector: strided data
// gradients, filter gradients, and a first layer's forward pass. They write a copy instead.
std::optional<Route> with_staged_result(const Convolution& problem) {
  constexpr int64_t kLeastFilterElements = 1 << 18;  // Fewer do not repay a launch.
  const Tensor& result = problem.result();
  const bool is_strided = problem.pass == Pass::kDataGradient && !problem.stride.all_equal(1);
  const bool is_first_layer =
      problem.pass == Pass::kForward && is_half(problem.type()) && problem.x.dim(1) < kFewChannels;
  const bool scatters = problem.pass == Pass::kFilterGradient
                            ? result.elements() >= kLeastFilterElements
                            : is_strided || is_first_layer;
  if (!scatters || problem.has_epilogue() || result.stride(1) <= 1 ||
      result.dim(1) < kFewChannels || result.type() != problem.type()) {
    return std::nullopt;
  }
  Route route{problem, {}};
  if (is_strided && skips_pixels(problem) && result.is_channels_first() &&
      result.elements() < kMostIndex) {
    Dims dims = problem.y.dims();
    dims[1] = result.dim(1);
    pack(route, Convolution::kX, Tensor::channels_first(result.type(), dims));
    if (route.packings.empty()) return std::nullopt;
    route.packings[0].spacing =
        std::exchange(route.packed.stride, Dims::filled(problem.spatial_rank(), 1));
  } else {
    pack(route, problem.result_operand(), Tensor::channels_last(result.type(), result.dims()));
  }
  return route;
}

std::vector<Route> unmirrored_routes(const Convolution& given) {
  const Convolution problem = given.x.is_channels_last() ? given : without_skipped_pixels(given);
  const Route start{problem, {}};
  std::vector<Route> routes;
  if (const auto staged = with_staged_result(problem)) {
    routes.push_back(*staged);
    add_layouts(routes, *staged);
  }
  add_layouts(routes, start);
  if (problem.groups() != 1) return routes;
  if (const auto unfolded = with_unfolded_windows(problem)) add_layouts(routes, *unfolded);
  if (const auto folded = with_folded_rows(problem)) add_layouts(routes, *folded);
  routes.push_back(
      channels_last(start, problem.pass == Pass::kForward, problem.pass == Pass::kDataGradient));
  if (!problem.has_epilogue())
    routes.push_back(channels_last(start, /*pads_x=*/true, /*pads_y=*/true));
  return routes;
}

// validate() bounds the tensors, but padding and folding can make their copies far larger.
bool is_beyond_any_memory(const Convolution& problem) {
  const auto& [x, w, y] = std::tie(problem.x, problem.w, problem.y);
  auto padded = static_cast<double>(x.dim(0) * x.dim(1));
  for (int axis = 0; axis < problem.spatial_rank(); ++axis) {
    padded *= static_cast<double>(x.dim(axis + 2) + problem.pad[axis] + problem.pad_end[axis]);
  }
  // Folded rows count each pixel once for every tap of a row.
  const double folded = std::max(padded, static_cast<double>(y.elements())) *
                        static_cast<double>(w.dim(w.rank() - 1));
  return std::max(folded, static_cast<double>(w.elements())) > 0x1p48;
}

}  // namespace

std::vector<Route> routes_for(const Convolution& problem) {
  if (is_beyond_any_memory(problem)) return {};
  std::vector<Route> routes;
  if (const auto mirror = mirrored(problem)) routes = unmirrored_routes(*mirror);
  for (Route& route : routes) route.is_mirrored = true;
  std::ranges::move(unmirrored_routes(problem), std::back_inserter(routes));
  // Engines assume that extents fit an int, and padding may have changed that.
  std::erase_if(routes, [](const Route& route) {
    return std::max(route.packed.x.dim(1), route.packed.y.dim(1)) > INT_MAX;
  });
  return routes;
}

}  // namespace glassdnn::cuda::convolution
