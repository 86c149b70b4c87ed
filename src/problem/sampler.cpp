#include "problem/sampler.h"

#include "base/error.h"

namespace glassdnn {

void AffineGrid::complete() {
  if (theta.present() || !grid.present()) return;
  theta = Tensor::channels_first(grid.type(), {grid.dim(0), 2, 3});
}

void AffineGrid::validate() const {
  require_rank("the grid", grid, 4, 4);
  require_layout("the grid", grid,
                 Tensor::channels_first(grid.type(), {grid.dim(0), grid.dim(1), grid.dim(2), 2}));
  require_layout("theta", theta, Tensor::channels_first(grid.type(), {grid.dim(0), 2, 3}));
}

Tensor Sampler::dense_grid() const {
  require_rank("y", y, 4, 4);
  return Tensor::channels_first(y.type(), {y.dim(0), y.dim(2), y.dim(3), 2});
}

void Sampler::complete() {
  Mapping::complete();
  if (!grid.present()) grid = dense_grid();
  if (direction == Direction::kBackward && !dgrid.present()) dgrid = dense_grid();
}

void Sampler::validate() const {
  require_rank("x", x, 4, 4);
  require_layout("the grid", grid, dense_grid());
  require_same_type("y", y, "x", x);
  GLASSDNN_REQUIRE(y.dim(0) == x.dim(0) && y.dim(1) == x.dim(1),
                   "y is {}, but x ({}) has another batch or other channels", to_string(y.dims()),
                   to_string(x.dims()));
  validate_gradients();
  if (direction == Direction::kBackward) require_layout("dgrid", dgrid, dense_grid());
}

Uses Sampler::uses(ScalarValues scalars) const {
  using enum Use::Role;
  return uses_without_y({{kGrid, "grid", grid, kInput},
                         {kDgrid, "dgrid", dgrid, result_role(scalars[kGridBeta] != 0)}});
}

Uses AffineGrid::uses(ScalarValues /*scalars*/) const {
  using enum Use::Role;
  Uses listed{{kTheta, "theta", theta, kInput}, {kGrid, "grid", grid, kInput}};
  const bool is_forward = direction == Direction::kForward;
  listed[is_forward ? kGrid : kTheta].role = kOutput;
  return listed;
}

}  // namespace glassdnn
