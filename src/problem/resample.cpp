#include "problem/resample.h"

#include "base/error.h"

namespace glassdnn {

namespace {

void require_window(const ResampleWindow& window, int axes) {
  require_per_axis("window", window.extent, axes, 1);
  require_per_axis("stride", window.stride, axes, 1);
  require_per_axis("padding", window.pad, axes, 0);
  require_per_axis("denominator", window.denominator, axes, 1);
  GLASSDNN_REQUIRE(!window.pools() || window.denominator.all_equal(1),
                   "pooling has the denominators {}", to_string(window.denominator));
  int64_t taps = 1;
  for (const int64_t extent : window.extent) {
    taps *= window.pools() ? extent : 1;
    GLASSDNN_REQUIRE(taps <= INT32_MAX, "the window {} is too large", to_string(window.extent));
  }
}

void require_indices(const Resample& problem) {
  const Tensor& indices = problem.indices;
  require_aligned("the indices", indices);
  if (problem.is_forward()) require_distinct_elements("the indices", indices);
  GLASSDNN_REQUIRE(problem.window.mode == ResampleWindow::Mode::kMaximum,
                   "only a maximum has indices");
  GLASSDNN_REQUIRE(indices.dims() == problem.target().dims(), "the indices are {}, but y is {}",
                   to_string(indices.dims()), to_string(problem.target().dims()));
  const int64_t last = problem.window.extent.product() - 1;
  int64_t element = 0;
  store_element(indices.type(), &element, 0, static_cast<double>(last));
  GLASSDNN_REQUIRE(is_integer(indices.type()) &&
                       load_element(indices.type(), &element, 0) == static_cast<double>(last),
                   "indices of type {} cannot number a window of {}", name_of(indices.type()),
                   to_string(problem.window.extent));
}

}  // namespace

int64_t ResampleWindow::start(int axis, int64_t p) const {
  const int64_t edge = 2 * (p * stride[axis] - pad[axis]);
  if (pools()) return edge;
  const int64_t centre = edge + extent[axis] - denominator[axis];
  return mode == Mode::kBilinear ? centre : centre + denominator[axis] - 1;
}

DataType Resample::compute_type() const {
  for (const Tensor* tensor : {&x, &y, &dy, &dx}) {
    const DataType type = tensor->type();
    if (size_of(type) == 8 || type == DataType::kInt32) return DataType::kFloat64;
  }
  return DataType::kFloat32;
}

void Resample::complete() {
  if (window.stride.empty()) window.stride = window.extent;
  if (window.pad.empty()) window.pad = Dims::filled(window.extent.size(), 0);
  if (window.denominator.empty()) window.denominator = Dims::filled(window.extent.size(), 1);
}

void Resample::validate() const {
  require_aligned(is_forward() ? "x" : "dx", source());
  require_aligned(is_forward() ? "y" : "dy", target());
  require_distinct_elements("the result", result());
  const Dims &from = source().dims(), &to = target().dims();
  GLASSDNN_REQUIRE(from.size() >= 3 && from.size() <= 5, "x ({}) needs 1 to 3 spatial axes",
                   to_string(from));
  GLASSDNN_REQUIRE(to.size() == from.size() && to[0] == from[0] && to[1] == from[1],
                   "x ({}) and y ({}) differ in rank, batch or channels", to_string(from),
                   to_string(to));
  require_int_extents("x", source());
  require_int_extents("y", target());
  require_window(window, from.size() - 2);
  if (indices.present()) return require_indices(*this);
  if (is_forward() || window.mode != ResampleWindow::Mode::kMaximum) return;
  GLASSDNN_REQUIRE(x.dims() == from, "a maximum's gradient needs indices, or an x of {}",
                   to_string(from));
  require_aligned("x", x);
}

Uses Resample::uses(ScalarValues /*scalars*/) const {
  using enum Use::Role;
  return {{kX, "x", x, kInput},
          {kY, "y", y, is_forward() ? kOutput : kInput},
          {kDy, "dy", dy, kInput},
          {kDx, "dx", dx, kOutput},
          {kIndices, "indices", indices, is_forward() ? kOutput : kInput}};
}

}  // namespace glassdnn
