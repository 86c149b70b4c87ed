// Where a grid's point lies in the image. Macros: ELEMENT, FLAT (the output's rows follow each
// other), PAIRED (the grid is aligned to a whole point).
#pragma once

#include "cuda/device/strided_walk.cuh"
#include "cuda/ops/sampler/general_sampler.h"

using namespace glassdnn::cuda::sampler;

using Element = ELEMENT;
using Real = Wide<Element>;

struct alignas(sizeof(Element) * (PAIRED ? 2 : 1)) GridPoint {
  Element column, row;
};

// The two pixels that a point lies between, along one axis.
struct Between {
  int first;      // -2 if both are outside.
  Real fraction;  // The second one's weight.

  // In fp64, because a rounded position could fall into the next cell, which has a
  // different gradient.
  __device__ Between(Element coordinate, int extent) {
    const double position = (double(widen(coordinate)) + 1) * (0.5 * (extent - 1));
    const bool near = position >= -1 && position < extent;
    const double whole = floor(position);
    first = near ? int(whole) : -2;
    fraction = near ? Real(position - whole) : 0;
  }

  __device__ Real weight(int which) const { return which == 0 ? 1 - fraction : fraction; }
};

__device__ inline GridPoint load_point(const void* grid, const SamplerShape& shape, i64 image,
                                       i64 point) {
  return static_cast<const GridPoint*>(grid)[image * shape.points + point];
}

// Of a point's first channel in y or dy.
__device__ inline i64 output_offset(const SamplerShape& shape, i64 image, i64 point) {
  const i64 row = FLAT ? 0 : point / shape.point_columns;
  return image * shape.output.image + row * shape.output.row +
         (point - row * shape.point_columns) * shape.output.column;
}
