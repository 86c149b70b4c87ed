#include "problem/indexed_copy.h"

#include "base/error.h"

namespace glassdnn {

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

Uses IndexedCopy::uses(ScalarValues /*scalars*/) const {
  using enum Use::Role;
  return {{kX, "x", x, kInput},
          {kY, "y", y, result_role(mode == Mode::kPack)},
          {kOffsets, "offsets", offsets, kInput},
          {kTable, "table", table, kInput},
          {kLengths, "lengths", lengths, kInput}};
}

}  // namespace glassdnn
