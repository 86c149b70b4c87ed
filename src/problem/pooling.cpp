#include "problem/pooling.h"

#include "base/error.h"
#include "problem/broadcast.h"

namespace glassdnn {
namespace {

int checked_axes(const Pooling& problem) {
  const int axes = problem.x.rank() - 2;
  GLASSDNN_REQUIRE(axes >= 1 && axes <= 3, "x ({}) needs 1 to 3 spatial axes",
                   to_string(problem.x));
  require_per_axis("window", problem.window, axes, 1);
  require_per_axis("stride", problem.stride, axes, 1);
  require_per_axis("padding", problem.pad, axes, 0);
  return axes;
}

}  // namespace

Dims Pooling::output_dims() const {
  const int axes = checked_axes(*this);
  Dims dims = x.dims();
  for (int axis = 0; axis < axes; ++axis) {
    const int64_t room = x.dim(axis + 2) + 2 * pad[axis] - window[axis];
    GLASSDNN_REQUIRE(room >= 0, "window {} is larger than x ({}) with padding {}",
                     to_string(window), to_string(x.dims()), to_string(pad));
    dims[axis + 2] = room / stride[axis] + 1;
  }
  return dims;
}

bool Pooling::overhangs() const {
  for (int axis = 0; axis < window.size(); ++axis) {
    const int64_t end = (y.dim(axis + 2) - 1) * stride[axis] + window[axis];
    if (end > x.dim(axis + 2) + 2 * pad[axis]) return true;
  }
  return false;
}

Tensor Pooling::factor() const {
  return Tensor::channels_first(compute_type_of(x.type()), per_channel_dims(x));
}

Uses Pooling::uses(ScalarValues scalars) const {
  using enum Use::Role;
  Uses listed = Mapping::uses(scalars);
  if (!is_affine) return listed;
  listed.insert(listed.end(), {{kDyFactor, "dy's factor", factor(), kInput},
                               {kXFactor, "x's factor", factor(), kInput},
                               {kTerm, "the term", factor(), kInput}});
  return listed;
}

void Pooling::complete() {
  if (stride.empty()) stride = window;
  if (pad.empty()) pad = Dims::filled(window.size(), 0);
  if (!y.present()) y = x.dense_like(output_dims());
  Mapping::complete();
}

void Pooling::validate() const {
  require_input("x", x);
  require_input("y", y);
  require_same_type("y", y, "x", x);
  const int axes = checked_axes(*this);
  GLASSDNN_REQUIRE(y.rank() == x.rank() && y.dim(0) == x.dim(0) && y.dim(1) == x.dim(1),
                   "y is {}, but needs the axes, batch and channels of x ({})", to_string(y.dims()),
                   to_string(x.dims()));
  for (int axis = 0; axis < axes; ++axis) {
    GLASSDNN_REQUIRE(y.dim(axis + 2) <= INT64_MAX / 2 / stride[axis],
                     "y ({}) is too large for stride {}", to_string(y.dims()), to_string(stride));
  }
  GLASSDNN_REQUIRE(!is_affine || (mode == Mode::kMaximum && direction == Direction::kBackward),
                   "only the maximum's gradient can be affine");
  validate_gradients();
}

}  // namespace glassdnn
