// The checks of the problems that compute where to read.

#include <cmath>

#include "base/error.h"
#include "problem/arithmetic.h"
#include "problem/indexed_copy.h"
#include "problem/resample.h"

namespace glassdnn {
namespace {

void require_list(std::string_view name, const Tensor& tensor, int64_t entries) {
  require_aligned(name, tensor);
  GLASSDNN_REQUIRE(is_integer(tensor.type()) && tensor.dim(0) >= entries,
                   "{} ({}) must be integers, at least {} along axis 0", name, to_string(tensor),
                   entries);
}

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

int IndexedCopy::sequence_axis() const {
  const int last = x.rank() - 1;
  return last > 1 && ragged().stride(last - 1) >= ragged().stride(last) ? last - 1 : last;
}

void IndexedCopy::complete() {
  if (!y.present()) y = x;
}

void IndexedCopy::validate() const {
  require_aligned("x", x);
  require_aligned("y", y);
  require_same_type("y", y, "x", x);
  if (mode != Mode::kPack) require_distinct_elements("y", y);
  if (mode != Mode::kPages) {
    GLASSDNN_REQUIRE(x.dims() == y.dims() && x.rank() >= 2,
                     "x ({}) and y ({}) need the same extents, on two axes or more", to_string(x),
                     to_string(y));
    GLASSDNN_REQUIRE(multiplier >= 1 && multiplier <= INT32_MAX, "the offsets' multiplier is {}",
                     multiplier);
    return require_list("the offsets", offsets, x.dim(0) + 1);
  }
  GLASSDNN_REQUIRE(x.rank() == 4 && y.rank() == 4 && x.dim(1) == y.dim(1) && x.dim(3) == y.dim(3),
                   "the pages of x ({}) cannot fill y ({})", to_string(x), to_string(y));
  require_list("the table", table, y.dim(0));
  require_list("the lengths", lengths, y.dim(0));
  GLASSDNN_REQUIRE(table.rank() == 4, "the table ({}) needs four axes", to_string(table));
}

double GroupedReduction::of_nothing() const {
  using enum Reduction::Operation;
  if (operation == kMin || operation == kMax) return operation == kMin ? HUGE_VAL : -HUGE_VAL;
  return operation == kMul || operation == kMulNoZeros ? 1 : 0;
}

void GroupedReduction::complete() {
  if (!offsets.present() && y.present()) {
    offsets = Tensor::channels_first(DataType::kInt32, {y.dim(0)});
  }
}

void GroupedReduction::validate() const {
  require_input("x", x);
  require_output("y", y);
  GLASSDNN_REQUIRE(x.rank() == 2 && y.rank() == 2 && x.dim(1) == y.dim(1),
                   "x ({}) and y ({}) must be matrices with the same columns", to_string(x),
                   to_string(y));
  GLASSDNN_REQUIRE(compute_type_of(x.type()) == compute_type_of(y.type()),
                   "x ({}) and y ({}) must both be fp64, or neither", to_string(x), to_string(y));
  require_int_extents("x", x);
  require_int_extents("y", y);
  require_list("the offsets", offsets, y.dim(0));
  GLASSDNN_REQUIRE(offsets.type() == DataType::kInt32 && offsets.rank() == 1,
                   "the offsets ({}) must be one axis of int32", to_string(offsets));
}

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
  require_distinct_elements("the result", is_forward() ? y : dx);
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

}  // namespace glassdnn
