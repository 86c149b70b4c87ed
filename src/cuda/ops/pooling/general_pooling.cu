// Pooling of tensors of any strides, one thread per element of the result. Backward gathers from
// the windows that hold its element, so it needs no atomics. Macros: ELEMENT, MODE.
#include "cuda/device/launch_order.cuh"
#include "cuda/device/strided_walk.cuh"
#include "cuda/ops/pooling/affine_operands.h"
#include "cuda/ops/pooling/general_pooling.h"
#include "cuda/walk/mapping_operands.h"

using namespace glassdnn::cuda::pooling;

// In the order of Pooling::Mode.
enum Mode { kMaximum, kAverageWithPadding, kAverageWithoutPadding };

using Element = ELEMENT;
using Real = Wide<Element>;
using Op = MappingOperands;
using Place = Offsets<kPoolingOffsets>;

struct Point {
  i64 along[kPoolingAxes];

  __device__ bool operator==(const Point& other) const {
    return along[0] == other.along[0] && along[1] == other.along[1] && along[2] == other.along[2];
  }
};

struct Box {
  Point begin, end;

  template <class Visit>
  __device__ void for_each(Visit visit) const {
#pragma unroll 1
    for (i64 depth = begin.along[0]; depth < end.along[0]; ++depth) {
#pragma unroll 1
      for (i64 row = begin.along[1]; row < end.along[1]; ++row) {
        for (i64 column = begin.along[2]; column < end.along[2]; ++column) {
          visit(Point{{depth, row, column}});
        }
      }
    }
  }
};

// One channel of one image.
struct Plane {
  const Op& op;
  const PoolingGeometry& geometry;
  Place place;

  // The thread's element of the result.
  __device__ Point point() const {
    const i64* along = place.of + kPoolingCoordinates;
    return {{along[0], along[1], along[2]}};
  }

  __device__ i64 offset(int operand, Point point) const {
    i64 sum = place.of[operand];
    for (int i = 0; i < kPoolingAxes; ++i)
      sum += point.along[i] * geometry.axes[i].strides[operand];
    return sum;
  }

  __device__ Real x(Point input) const { return read<Element>(op.x, offset(Op::kX, input)); }

  // Without its padding.
  __device__ Box window(Point output) const {
    Box box;
    for (int i = 0; i < kPoolingAxes; ++i) {
      const PoolingAxis& axis = geometry.axes[i];
      const i64 start = output.along[i] * axis.stride - axis.pad;
      box.begin.along[i] = max(start, i64(0));
      box.end.along[i] = max(min(start + axis.window, axis.input), box.begin.along[i]);
    }
    return box;
  }

  __device__ Box outputs_that_see(Point input) const {
    Box box;
    for (int i = 0; i < kPoolingAxes; ++i) {
      const PoolingAxis& axis = geometry.axes[i];
      const i64 padded = input.along[i] + axis.pad;
      box.begin.along[i] = padded < axis.window ? 0 : (padded - axis.window) / axis.stride + 1;
      box.end.along[i] = min(padded / axis.stride + 1, axis.output);
    }
    return box;
  }

  // What an average divides by.
  __device__ Real size(Point output) const {
    i64 product = 1;
    for (int i = 0; i < kPoolingAxes; ++i) {
      const PoolingAxis& axis = geometry.axes[i];
      const i64 start = output.along[i] * axis.stride - axis.pad;
      const i64 margin = MODE == kAverageWithPadding ? axis.pad : 0;
      product *= max(min(start + axis.window, axis.input + margin) - max(start, -margin), i64(1));
    }
    return product;
  }

  struct Largest {
    Real value;
    Point point;
  };

  // The first of the largest values. NaN is the largest if it propagates, and else does not count.
  __device__ Largest largest(const Box& window) const {
    Largest best{negative_infinity<Real>(), {{-1}}};
    window.for_each([&](Point input) {
      const Real value = x(input);
      const bool wins = isnan(value) ? geometry.propagates_nan && !isnan(best.value)
                                     : value > best.value || best.point.along[0] < 0;
      if (wins) best = {value, input};
    });
    return best;
  }
};

extern "C" __global__ void __launch_bounds__(kWalkThreads)
    pooling_forward(const Op op, const __grid_constant__ StridedIndex<kPoolingOffsets> index,
                    const __grid_constant__ PoolingGeometry geometry, AffineOperands) {
  wait_for_prior_kernels();
  for_each_point(index, [&](Place place) {
    const Plane plane{op, geometry, place};
    const Box window = plane.window(plane.point());
    Real y = 0;
    if constexpr (MODE == kMaximum) {
      y = plane.largest(window).value;
    } else {
      window.for_each([&](Point input) { y += plane.x(input); });
      y /= plane.size(plane.point());
    }
    write<Element>(op.y, plane.offset(Op::kY, plane.point()), y, op.blend);
  });
}

extern "C" __global__ void __launch_bounds__(kWalkThreads)
    pooling_backward(const Op op, const __grid_constant__ StridedIndex<kPoolingOffsets> index,
                     const __grid_constant__ PoolingGeometry geometry,
                     const AffineOperands affine) {
  wait_for_prior_kernels();
  for_each_point(index, [&](Place place) {
    const Plane plane{op, geometry, place};
    Real dx = 0;
    plane.outputs_that_see(plane.point()).for_each([&](Point output) {
      const Real dy = read<Element>(op.dy, plane.offset(Op::kDy, output));
      if constexpr (MODE == kMaximum) {
        if (plane.largest(plane.window(output)).point == plane.point()) dx += dy;
      } else {
        dx += dy / plane.size(output);
      }
    });
    if (geometry.is_affine)
      dx = affine.apply(place.of[kPoolingChannel], dx, plane.x(plane.point()));
    write<Element>(op.dx, plane.offset(Op::kDx, plane.point()), dx, op.blend);
  });
}
