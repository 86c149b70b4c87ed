#pragma once

#include "problem/mapping.h"

namespace glassdnn {

// The sampling points of affine maps. theta is N x 2 x 3 and grid N x H x W x 2, both dense:
//   grid[n, h, w, i] = theta[n, i, 0] * u + theta[n, i, 1] * v + theta[n, i, 2],
// where u = -1 + 2 * w / (W - 1) and v = -1 + 2 * h / (H - 1), or -1 on an axis of extent 1.
// Backward, the two stand for their gradients, and theta is the result:
//   theta[n, i, :] = sum over h and w of grid[n, h, w, i] * {u, v, 1}.
struct AffineGrid {
  static constexpr std::string_view kName = "affine_grid";
  enum Operand { kTheta, kGrid };

  Direction direction = Direction::kForward;
  Tensor theta, grid;

  static constexpr auto fields() {
    return field_list(Field("", &AffineGrid::direction), Field("theta", &AffineGrid::theta),
                      Field("grid", &AffineGrid::grid));
  }
  Uses uses(ScalarValues scalars) const;
  void complete();
  void validate() const;
  bool operator==(const AffineGrid&) const = default;
};

// Bilinear sampling of x (N x C x H x W) into y (N x C x P x Q). grid and dgrid are dense,
// N x P x Q x 2, in x's type. Output point (p, q) lies at
//   column = (grid[n, p, q, 0] + 1) * (W - 1) / 2,  row = (grid[n, p, q, 1] + 1) * (H - 1) / 2,
// and mixes the four pixels from (floor(row), floor(column)) on, with weights 1 - |distance| per
// axis. Pixels outside x count as 0, and a point that is not finite has all four outside.
//
// Backward never reads y. It gives dx, and dgrid = grid_alpha * value + grid_beta * dgrid, whose
// value is the derivative with those four pixels held fixed, summed over the channels. dgrid is
// read only if grid_beta is not 0.
struct Sampler : Mapping {
  static constexpr std::string_view kName = "sampler";
  enum MoreOperands { kGrid = kDx + 1, kDgrid };
  enum MoreScalars { kGridAlpha = kBeta + 1, kGridBeta };

  Tensor grid, dgrid;

  static constexpr auto fields() {
    return joined(mapping_fields(),
                  field_list(Field("grid", &Sampler::grid), Field("dgrid", &Sampler::dgrid)));
  }
  // The layout that y implies for grid and dgrid.
  Tensor dense_grid() const;
  Uses uses(ScalarValues scalars) const;
  void complete();
  void validate() const;
  bool operator==(const Sampler&) const = default;
};

}  // namespace glassdnn
