#include "problem/arithmetic.h"

#include <cmath>

#include "base/error.h"

namespace glassdnn {

void Arithmetic::complete() {
  if (!y.present()) y = a;
  if (uses_b() && !b.present()) b = a;
}

void Arithmetic::validate() const {
  require_aligned("C", y);
  require_distinct_elements("C", y);
  const auto require_operand = [this](std::string_view name, const Tensor& tensor, bool is_used) {
    GLASSDNN_REQUIRE(is_used || !tensor.present(), "{} takes no {}", name_of(operation), name);
    if (!is_used) return;
    require_mixable(name, tensor, "C", y);
    require_broadcasts(name, tensor, "C", y);
  };
  require_operand("A", a, uses_a());
  require_operand("B", b, uses_b());
}

void Reduction::complete() {
  if (!y.present() && x.present()) y = x.dense_like(Dims::filled(x.rank(), 1));
}

void Reduction::validate() const {
  require_aligned("A", x);
  require_mixable("C", y, "A", x);
  require_broadcasts("C", y, "A", x);
  require_distinct_elements("C", y);
  if (!indices) return;
  GLASSDNN_REQUIRE(chooses(), "{} has no indices", name_of(operation));
  if (terms() > int64_t{1} << 32) {
    fail(Status::kNotSupported, "32-bit indices cannot number {} terms", terms());
  }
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

Uses GroupedReduction::uses(ScalarValues /*scalars*/) const {
  using enum Use::Role;
  return {{kX, "x", x, kInput}, {kY, "y", y, kOutput}, {kOffsets, "offsets", offsets, kInput}};
}

Uses Arithmetic::uses(ScalarValues /*scalars*/) const {
  using enum Use::Role;
  if (operation == Operation::kScale) {
    return {{kY, "y", y, kBoth}};
  }
  return {{kA, "a", a, kInput}, {kB, "b", b, kInput}, {kY, "y", y, result_role(accumulates)}};
}

Uses Reduction::uses(ScalarValues /*scalars*/) const {
  using enum Use::Role;
  const Tensor places = array_beside(y, DataType::kInt32, y.dims());
  return {{kX, "x", x, kInput},
          {kY, "y", y, result_role(accumulates)},
          {kIndices, "indices", indices ? places : Tensor(), kOutput}};
}

}  // namespace glassdnn
