// The sampling points of affine maps, and the maps' gradients.
// Macros: ELEMENT, PAIRED (the grid is aligned to a whole point).
#include "cuda/device/launch_order.cuh"
#include "cuda/device/reduce.cuh"
#include "cuda/ops/sampler/general_grid.h"

using namespace glassdnn::cuda;
using namespace glassdnn::cuda::sampler;
using Element = ELEMENT;
using Real = Wide<Element>;

struct alignas(sizeof(Element) * (PAIRED ? 2 : 1)) Point {
  Element along[2];
};

// From exactly -1 to exactly 1.
__device__ inline Real spread(i64 position, i64 extent) {
  return extent == 1 ? -1 : Real(2 * position - (extent - 1)) / Real(extent - 1);
}

extern "C" __global__ void __launch_bounds__(kGridThreads)
    grid_forward(const Element* theta, Point* grid, const GridShape shape) {
  const i64 bands = (shape.rows + kGridRows - 1) / kGridRows;
  wait_for_prior_kernels();
  for (i64 strip = i64(blockIdx.x) * kGridThreads + threadIdx.x;
       strip < shape.images * bands * shape.columns; strip += i64(gridDim.x) * kGridThreads) {
    const i64 band = strip / shape.columns;
    const i64 column = strip - band * shape.columns;
    const i64 image = band / bands;
    const i64 top = (band - image * bands) * kGridRows;
    Real map[6];
#pragma unroll
    for (int i = 0; i < 6; ++i) map[i] = widen(theta[image * 6 + i]);
    const Real u = spread(column, shape.columns);
#pragma unroll
    for (int r = 0; r < kGridRows; ++r) {
      if (top + r >= shape.rows) break;
      const Real v = spread(top + r, shape.rows);
      grid[(image * shape.rows + top + r) * shape.columns + column] = {
          {narrow<Element>(map[0] * u + map[1] * v + map[2]),
           narrow<Element>(map[3] * u + map[4] * v + map[5])}};
    }
  }
}

struct Moments {
  Real of[6];

  __device__ void merge(const Moments& other) {
#pragma unroll
    for (int i = 0; i < 6; ++i) of[i] += other.of[i];
  }
};

// The whole block calls it.
__device__ inline Moments block_sum(const Moments& own) {
  __shared__ Moments scratch[kGridThreads / kWarpLanes];
  const Moments total = reduce_lanes(own, 1, kGridThreads, scratch);
  __syncthreads();
  return total;
}

__device__ inline void store(const Moments& total, Element* map) {
#pragma unroll
  for (int i = 0; i < 6; ++i) map[i] = narrow<Element>(total.of[i]);
}

// Blocks along the launch's y axis share an image, and leave their sums to grid_merge.
extern "C" __global__ void __launch_bounds__(kGridThreads)
    grid_backward(Element* theta, const Point* grid, const GridShape shape, Moments* partials) {
  constexpr int kBatch = 8;
  const i64 points = shape.rows * shape.columns;
  const int first = blockIdx.y * kGridThreads + threadIdx.x;
  const int step = shape.parts * kGridThreads;
  // A thread keeps count of its row and column, which saves a division for each point.
  const int row_step = step / shape.columns;
  const int column_step = step % shape.columns;
  const Real u_step = shape.columns == 1 ? 0 : Real(2) / (shape.columns - 1);
  const Real v_step = shape.rows == 1 ? 0 : Real(2) / (shape.rows - 1);
  wait_for_prior_kernels();
  for (i64 image = blockIdx.x; image < shape.images; image += gridDim.x) {
    Moments own{};
    i64 row = first / shape.columns;
    i64 column = first % shape.columns;
    for (i64 start = first; start < points; start += i64(kBatch) * step) {
      Point batch[kBatch];
#pragma unroll
      for (int b = 0; b < kBatch; ++b) {
        batch[b] = grid[image * points + min(start + i64(b) * step, points - 1)];
      }
#pragma unroll
      for (int b = 0; b < kBatch; ++b) {
        const Real factors[3] = {column * u_step - 1, row * v_step - 1, 1};
#pragma unroll
        for (int i = 0; i < 6; ++i) {
          own.of[i] += (row < shape.rows ? widen(batch[b].along[i / 3]) : 0) * factors[i % 3];
        }
        column += column_step;
        row += row_step + (column >= shape.columns);
        if (column >= shape.columns) column -= shape.columns;
      }
    }
    const Moments total = block_sum(own);
    if (threadIdx.x != 0) continue;
    if (shape.parts == 1) {
      store(total, theta + image * 6);
    } else {
      partials[image * shape.parts + blockIdx.y] = total;
    }
  }
}

// One block for each image. There are no more parts than threads.
extern "C" __global__ void __launch_bounds__(kGridThreads)
    grid_merge(Element* theta, const GridShape shape, const Moments* partials) {
  wait_for_prior_kernels();
  const Moments total = block_sum(
      threadIdx.x < shape.parts ? partials[blockIdx.x * shape.parts + threadIdx.x] : Moments{});
  if (threadIdx.x == 0) store(total, theta + blockIdx.x * 6);
}
