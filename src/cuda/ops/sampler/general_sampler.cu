// Bilinear sampling, and the gradient of its grid. LANES neighbouring threads share a point, and
// take its channels round-robin. Macros: those of sample_point.cuh, FORWARD, ACCUMULATES, LANES,
// BATCH, NARROW (every offset and count is below 2^30).
#include "cuda/device/launch_order.cuh"
#include "cuda/ops/sampler/sample_point.cuh"

#if NARROW
using Index = int;
#else
using Index = i64;
#endif

// The four pixels of a point, row by row. One that is outside is read from the nearest edge and
// then dropped, which keeps the loads clear of branches.
struct Quad {
  Between row, column;
  Index pixels[4];
  bool inside[4];

  __device__ Quad(const SamplerShape& shape, Index image, GridPoint point)
      : row(point.row, shape.rows), column(point.column, shape.columns) {
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const int r = min(max(row.first + i / 2, 0), shape.rows - 1);
      const int c = min(max(column.first + i % 2, 0), shape.columns - 1);
      inside[i] = r == row.first + i / 2 && c == column.first + i % 2;
      pixels[i] = image * Index(shape.x.image) + r * Index(shape.x.row) + c * Index(shape.x.column);
    }
  }
};

// Calls visit(whether it exists, output offset, dy, the four values) for each of a thread's
// channels.
template <class Visit>
__device__ void for_each_channel(const SamplerOperands& op, const SamplerShape& shape,
                                 const Quad& quad, Index output, Visit visit) {
#pragma unroll 1
  for (u32 first = threadIdx.x % LANES; first < shape.channels; first += BATCH * LANES) {
    Element values[BATCH][4];
    Real gradients[BATCH];
#pragma unroll
    for (int b = 0; b < BATCH; ++b) {
      const Index channel = min(first + b * LANES, u32(shape.channels - 1));
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        values[b][i] =
            static_cast<const Element*>(op.x)[quad.pixels[i] + channel * Index(shape.x.channel)];
      }
      gradients[b] =
          FORWARD ? 0 : read<Element>(op.output, output + channel * Index(shape.output.channel));
    }
#pragma unroll
    for (int b = 0; b < BATCH; ++b) {
      const bool exists = first + b * LANES < shape.channels;
      const Index channel = min(first + b * LANES, u32(shape.channels - 1));
      Real kept[4];
#pragma unroll
      for (int i = 0; i < 4; ++i) kept[i] = quad.inside[i] ? widen(values[b][i]) : 0;
      visit(exists, output + channel * Index(shape.output.channel), gradients[b], kept);
    }
  }
}

__device__ inline void sample(const SamplerOperands& op, const SamplerShape& shape,
                              const Quad& quad, Index output, bool exists) {
  for_each_channel(
      op, shape, quad, output, [&](bool wanted, Index offset, Real, const Real(&x)[4]) {
        Real sum = 0;
#pragma unroll
        for (int i = 0; i < 4; ++i)
          sum += quad.row.weight(i / 2) * quad.column.weight(i % 2) * x[i];
        if (wanted && exists)
          write<Element>(op.output, offset, sum, {op.blend.alpha, ACCUMULATES ? op.blend.beta : 0});
      });
}

// The whole warp calls it.
__device__ inline void differentiate(const SamplerOperands& op, const SamplerShape& shape,
                                     const Quad& quad, Index output, Index point, bool exists) {
  Real by_column = 0;
  Real by_row = 0;
  for_each_channel(op, shape, quad, output, [&](bool wanted, Index, Real dy, const Real(&x)[4]) {
    const Real across = quad.row.weight(0) * (x[1] - x[0]) + quad.row.weight(1) * (x[3] - x[2]);
    const Real down = quad.column.weight(0) * (x[2] - x[0]) + quad.column.weight(1) * (x[3] - x[1]);
    by_column += wanted ? dy * across : 0;
    by_row += wanted ? dy * down : 0;
  });
#pragma unroll
  for (int distance = 1; distance < LANES; distance *= 2) {
    by_column += __shfl_xor_sync(~0U, by_column, distance);
    by_row += __shfl_xor_sync(~0U, by_row, distance);
  }
  if (!exists || threadIdx.x % LANES != 0) return;
  // A point far from the image has no gradient, even if its dy is not finite.
  const bool near = quad.inside[0] || quad.inside[1] || quad.inside[2] || quad.inside[3];
  write<Element>(op.dgrid, 2 * point, near ? by_column * Real(shape.columns - 1) / 2 : 0,
                 op.grid_blend);
  write<Element>(op.dgrid, 2 * point + 1, near ? by_row * Real(shape.rows - 1) / 2 : 0,
                 op.grid_blend);
}

// A block takes `rounds` neighbouring sets of points, and fetches each during the round before.
extern "C" __global__ void __launch_bounds__(kSampleThreads)
    sampler(const SamplerOperands op, const SamplerShape shape, const int rounds) {
  constexpr int kPoints = kSampleThreads / LANES;
  const Index points = shape.points;
  const Index all = Index(shape.images) * points;
  const Index begin = Index(blockIdx.x) * rounds * kPoints;
  const Index end = min(begin + Index(rounds) * kPoints, all);
  const int own = threadIdx.x / LANES;
  wait_for_prior_kernels();
  GridPoint next = load_point(op.grid, shape, 0, min(begin + own, end - 1));
#pragma unroll 1
  for (Index first = begin; first < end; first += kPoints) {
    const GridPoint where = next;
    next = load_point(op.grid, shape, 0, min(first + kPoints + own, end - 1));
    const bool exists = first + own < end;
    const Index point = min(first + own, end - 1);
    const Index image = point / points;
    const Quad quad(shape, image, where);
    const Index output = output_offset(shape, image, point - image * points);
    if constexpr (FORWARD) {
      sample(op, shape, quad, output, exists);
    } else {
      differentiate(op, shape, quad, output, point, exists);
    }
  }
}
