#include "problem/matmul.h"

#include <algorithm>
#include <climits>
#include <cmath>

#include "base/error.h"

namespace glassdnn {
namespace {

void require_limits(std::string_view name, const Tensor& limits, const Tensor& c) {
  if (!limits.present()) return;
  require_broadcasts(name, limits, "c", c);
  GLASSDNN_REQUIRE(limits.type() == DataType::kInt32, "{} is {}, but must be int32", name,
                   name_of(limits.type()));
  GLASSDNN_REQUIRE(limits.dims().from(c.rank() - 2).all_equal(1),
                   "{} is {}, but must have one value for each product", name,
                   to_string(limits.dims()));
}

}  // namespace

double Matmul::flops() const {
  return 2 * static_cast<double>(c.elements()) * static_cast<double>(size_k());
}

Dims Matmul::output_dims() const {
  GLASSDNN_REQUIRE(a.rank() >= 2 && b.rank() == a.rank(),
                   "a is {} and b is {}, but they need one rank, of at least 2",
                   to_string(a.dims()), to_string(b.dims()));
  GLASSDNN_REQUIRE(b.dim(row_axis()) == size_k(), "a ({}) has {} columns, but b ({}) has {} rows",
                   to_string(a.dims()), size_k(), to_string(b.dims()), b.dim(row_axis()));
  Dims dims;
  for (int axis = 0; axis < row_axis(); ++axis) dims.push_back(std::max(a.dim(axis), b.dim(axis)));
  dims.push_back(rows());
  dims.push_back(columns());
  return dims;
}

void Matmul::complete() {
  if (c.present()) return;
  c = Tensor::channels_first(is_integer(type()) ? DataType::kInt32 : type(), output_dims());
}

void Matmul::validate() const {
  require_factors("a", a, "b", b);
  const Dims dims = output_dims();
  validate_fusion(a, "c", c, /*takes_bits=*/false);
  GLASSDNN_REQUIRE(c.rank() == a.rank() && c.dims().from(row_axis()) == dims.from(row_axis()),
                   "c is {}, but a ({}) and b ({}) give {}", to_string(c.dims()),
                   to_string(a.dims()), to_string(b.dims()), to_string(dims));
  for (int axis = 0; axis < row_axis(); ++axis) {
    GLASSDNN_REQUIRE(c.dim(axis) % a.dim(axis) == 0 && c.dim(axis) % b.dim(axis) == 0,
                     "on axis {}, a has {} entries and b has {}, and both must divide c's {}", axis,
                     a.dim(axis), b.dim(axis), c.dim(axis));
  }
  GLASSDNN_REQUIRE(
      !is_integer(type()) || (padding == std::trunc(padding) && std::abs(padding) <= INT_MAX),
      "the padding of an integer product is {}, which is no int32", padding);
  require_int_extents("a", a);
  require_int_extents("c", c);
  require_limits("the override of M", row_limits, c);
  require_limits("the override of N", column_limits, c);
  require_limits("the override of K", k_limits, c);
}

Uses Matmul::uses(ScalarValues /*scalars*/) const {
  using enum Use::Role;
  return with_fusion({{kA, "a", a, kInput},
                      {kB, "b", b, kInput},
                      {kC, "c", c, result_role(accumulates)},
                      {kRowLimits, "m", row_limits, kInput},
                      {kColumnLimits, "n", column_limits, kInput},
                      {kKLimits, "k", k_limits, kInput}});
}

}  // namespace glassdnn
