// The sampler's input gradient. A block owns a tile of dx in CHANNELS planes, and adds the points'
// shares to it in shared memory. The sums are integers, so their order cannot matter.
// Macros: those of sample_point.cuh, CHANNELS, TILED (a plane has several tiles).
#include "cuda/device/launch_order.cuh"
#include "cuda/ops/sampler/sample_point.cuh"

// A sum is this many 64-bit integers, each of which accumulates the rounding
// errors of the one before.
constexpr int kLimbs = sizeof(Real) / 4;
constexpr int kWarps = kScatterThreads / kWarpLanes;
constexpr int kBatch = CHANNELS == 4 || kLimbs == 2 ? 2 : 4;  // Runs whose loads go together.
constexpr int kNoExponent = -1100;                            // Below that of any number.

// Terms that are not finite set a cell's marks instead. NaN sets both.
enum Mark { kPlusInfinity = 1, kMinusInfinity = 2, kNan = 3 };

__device__ inline i64 runs_of(const SamplerShape& shape) {
  return (shape.points + kRunPoints - 1) / kRunPoints;
}

__device__ inline int warp_maximum(int value) {
#if __CUDA_ARCH__ >= 800
  return __reduce_max_sync(~0U, value);
#else
  for (int distance = 1; distance < kWarpLanes; distance *= 2) {
    value = max(value, __shfl_xor_sync(~0U, value, distance));
  }
  return value;
#endif
}

// Bounds the pixels that each run touches, so that a tile can pass over most runs.
extern "C" __global__ void __launch_bounds__(kScatterThreads)
    sampler_bounds(const SamplerOperands op, const SamplerShape shape, PixelBox* boxes) {
  const i64 runs = runs_of(shape);
  wait_for_prior_kernels();
  for (i64 run = i64(blockIdx.x) * kWarps + threadIdx.x / kWarpLanes; run < shape.images * runs;
       run += i64(gridDim.x) * kWarps) {
    const i64 image = run / runs;
    const i64 point = (run - image * runs) * kRunPoints + threadIdx.x % kWarpLanes;
    const GridPoint where = load_point(op.grid, shape, image, min(point, shape.points - 1));
    const int row = Between(where.row, shape.rows).first;
    const int column = Between(where.column, shape.columns).first;
    const bool near = row >= -1 && column >= -1;
    const PixelBox box{-warp_maximum(near ? -row : -shape.rows),
                       -warp_maximum(near ? -column : -shape.columns),
                       warp_maximum(near ? row + 1 : -1), warp_maximum(near ? column + 1 : -1)};
    if (threadIdx.x % kWarpLanes == 0) boxes[run] = box;
  }
}

// Fixed-point sums in shared memory: [limb][low or high word][cell], then two mark bits per cell.
struct Sums {
  u32* words;
  int cells;
  Real limb_scale;  // 2^bits

  __device__ u32* marks() const { return words + 2 * kLimbs * cells; }

  __device__ void clear() const {
    const int count = 2 * kLimbs * cells + (cells + 15) / 16;
    for (int i = threadIdx.x; i < count; i += kScatterThreads) words[i] = 0;
  }

  // Shared-memory atomics add only 32 bits natively. The thread that wraps the low
  // word adds the carry.
  __device__ void add(int cell, Real term) const {
#pragma unroll
    for (int limb = 0; limb < kLimbs; ++limb) {
      const i64 whole = llrint(term);
      u32* low = words + 2 * limb * cells + cell;
      const u32 before = atomicAdd(low, u32(whole));
      atomicAdd(low + cells, u32(whole >> 32) + (before + u32(whole) < before));
      term = (term - Real(whole)) * limb_scale;
    }
  }

  __device__ void mark(int cell, Real term) const {
    const u32 mark = isnan(term) ? kNan : term > 0 ? kPlusInfinity : kMinusInfinity;
    atomicOr(marks() + cell / 16, mark << cell % 16 * 2);
  }

  __device__ Real total(int cell) const {
    Real sum = 0;
#pragma unroll
    for (int limb = kLimbs - 1; limb >= 0; --limb) {
      const u32* low = words + 2 * limb * cells + cell;
      sum = Real(i64(u64(low[cells]) << 32 | *low)) + (limb + 1 < kLimbs ? sum / limb_scale : 0);
    }
    const u32 mark = marks()[cell / 16] >> cell % 16 * 2;
    if (mark & kPlusInfinity) sum -= negative_infinity<Real>();
    if (mark & kMinusInfinity) sum += negative_infinity<Real>();
    return sum;
  }
};

struct Tile {
  i64 image;
  int channel, top, left, rows, columns;

  // Tiles of one place in an image follow each other, because they read the same points.
  __device__ Tile(i64 number, int groups, const SamplerShape& shape, const ScatterTiles& tiles) {
    channel = number % groups * CHANNELS;
    number /= groups;
    left = number % tiles.across * tiles.columns;
    number /= tiles.across;
    top = number % tiles.down * tiles.rows;
    image = number / tiles.down;
    rows = min(tiles.rows, shape.rows - top);
    columns = min(tiles.columns, shape.columns - left);
  }

  __device__ bool meets(PixelBox box) const {
    return box.top < top + rows && box.bottom >= top && box.left < left + columns &&
           box.right >= left;
  }
};

// Calls visit(whether it exists, grid point, its dy in each channel) for the points of every run
// that meets the tile. Warps take runs in turn, and each lane tests one run's box.
template <class Visit>
__device__ void for_each_near_point(const SamplerOperands& op, const SamplerShape& shape,
                                    const PixelBox* boxes, const Tile& tile, Visit visit) {
  const i64 runs = runs_of(shape);
  const int lane = threadIdx.x % kWarpLanes;
  for (i64 first = threadIdx.x / kWarpLanes; first < runs; first += kScatterThreads) {
    const i64 tested = first + lane * kWarps;
    u32 pending = __ballot_sync(
        ~0U, tested < runs && (!TILED || tile.meets(boxes[tile.image * runs + tested])));
    while (pending != 0) {
      bool exists[kBatch];
      GridPoint points[kBatch];
      Real gradients[kBatch][CHANNELS];
#pragma unroll
      for (int b = 0; b < kBatch; ++b) {
        const i64 wanted = (first + (__ffs(pending) - 1) * kWarps) * kRunPoints + lane;
        exists[b] = pending != 0 && wanted < shape.points;
        pending &= pending - 1;
        const i64 point = exists[b] ? wanted : 0;
        points[b] = load_point(op.grid, shape, tile.image, point);
        const i64 offset = output_offset(shape, tile.image, point);
#pragma unroll
        for (int c = 0; c < CHANNELS; ++c) {
          // The last group repeats its last channel, whose copies are never written.
          const int channel = tile.channel + min(c, shape.channels - 1 - tile.channel);
          gradients[b][c] = read<Element>(op.output, offset + channel * shape.output.channel);
        }
      }
#pragma unroll
      for (int b = 0; b < kBatch; ++b) visit(exists[b], points[b], gradients[b]);
    }
  }
}

// Raises exponents[c] until 2 to that power exceeds every finite dy of channel c near the tile.
__device__ inline void find_exponents(const SamplerOperands& op, const SamplerShape& shape,
                                      const PixelBox* boxes, const Tile& tile, int* exponents) {
  Real largest[CHANNELS] = {};
  for_each_near_point(op, shape, boxes, tile, [&](bool exists, GridPoint, const Real* dy) {
#pragma unroll
    for (int c = 0; c < CHANNELS; ++c) {
      largest[c] = max(largest[c], exists && isfinite(dy[c]) ? fabs(dy[c]) : 0);
    }
  });
#pragma unroll
  for (int c = 0; c < CHANNELS; ++c) {
    const int exponent = warp_maximum(largest[c] == 0 ? kNoExponent : ilogb(largest[c]) + 1);
    if (threadIdx.x % kWarpLanes == 0) atomicMax(exponents + c, exponent);
  }
}

__device__ inline void scatter(const SamplerOperands& op, const SamplerShape& shape,
                               const PixelBox* boxes, const Tile& tile, const Sums& sums,
                               const int (&shifts)[CHANNELS]) {
  for_each_near_point(op, shape, boxes, tile, [&](bool exists, GridPoint where, const Real* dy) {
    const Between row(where.row, shape.rows);
    const Between column(where.column, shape.columns);
    Real scaled[CHANNELS];
#pragma unroll
    for (int c = 0; c < CHANNELS; ++c) scaled[c] = ldexp(dy[c], shifts[c]);
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const u32 down = u32(row.first + i / 2) - tile.top;
      const u32 across = u32(column.first + i % 2) - tile.left;
      if (!exists || down >= tile.rows || across >= tile.columns) continue;
      const Real weight = row.weight(i / 2) * column.weight(i % 2);
#pragma unroll
      for (int c = 0; c < CHANNELS; ++c) {
        const int cell = (c * tile.rows + down) * tile.columns + across;
        if (isfinite(dy[c])) {
          sums.add(cell, weight * scaled[c]);
        } else {
          sums.mark(cell, weight * dy[c]);
        }
      }
    }
  });
}

extern "C" __global__ void __launch_bounds__(kScatterThreads, kLimbs == 1 ? 2 : 1)
    sampler_scatter(const SamplerOperands op, const SamplerShape shape, const PixelBox* boxes,
                    const ScatterTiles tiles) {
  extern __shared__ u32 words[];
  __shared__ int exponents[CHANNELS];
  const int groups = (shape.channels - 1) / CHANNELS + 1;
  wait_for_prior_kernels();
  for (i64 number = blockIdx.x; number < shape.images * tiles.down * tiles.across * groups;
       number += gridDim.x) {
    const Tile tile(number, groups, shape, tiles);
    const int pixels = tile.rows * tile.columns;
    const Sums sums{words, CHANNELS * pixels, Real(1LL << tiles.bits)};
    if (threadIdx.x < CHANNELS) exponents[threadIdx.x] = kNoExponent;
    __syncthreads();  // The last tile's sums have been read.
    sums.clear();
    find_exponents(op, shape, boxes, tile, exponents);
    __syncthreads();
    int shifts[CHANNELS];
#pragma unroll
    for (int c = 0; c < CHANNELS; ++c) shifts[c] = tiles.bits - exponents[c];
    scatter(op, shape, boxes, tile, sums, shifts);
    __syncthreads();  // The sums are whole, and the exponents have been read.

    for (int pixel = threadIdx.x; pixel < pixels; pixel += kScatterThreads) {
      const i64 offset = tile.image * shape.dx.image + tile.channel * shape.dx.channel +
                         (tile.top + pixel / tile.columns) * shape.dx.row +
                         (tile.left + pixel % tile.columns) * shape.dx.column;
#pragma unroll
      for (int c = 0; c < CHANNELS; ++c) {
        if (c >= shape.channels - tile.channel) break;
        write<Element>(op.dx, offset + c * shape.dx.channel,
                       ldexp(sums.total(c * pixels + pixel), -shifts[c]), op.blend);
      }
    }
  }
}
