// y = alpha * x + beta * y, where the tensors are dense along different axes. A block reads a tile
// of x along its rows into shared memory, and writes it along its columns.
// Macros: SOURCE, RESULT and REAL, which are types; LOAD_LANES and STORE_LANES, the elements of one
// access; FLAT_LOADS and FLAT_STORES, if that tensor's part of a tile is one long line; TILE, the
// most elements of a tile; INDEXING; ACCUMULATES.
#include "cuda/device/element_vector.cuh"
#include "cuda/device/launch_order.cuh"
#include "cuda/ops/transform/transpose_parameters.h"

using namespace glassdnn::cuda;
using namespace glassdnn::cuda::transform;
using P = TransposeParameters;
using Real = REAL;

// On sm_120, a side without vectors does not fit the registers of four blocks.
constexpr bool kIsLean = LOAD_LANES * STORE_LANES > 2 && !ACCUMULATES &&
                         (__CUDA_ARCH__ < 1200 || (LOAD_LANES > 1 && STORE_LANES > 1));
// Without this bound, ptxas saves registers by making a load wait for the one before it.
constexpr int kLeastBlocks = kIsLean ? 4 : 2;

// The pitch is an odd number of words, or of elements if those are larger. That spreads a column
// over the banks, but leaves rows aligned to that unit only. Flat loads leave no gaps between rows.
extern __shared__ __align__(8) SOURCE tile[];

// One of a thread's vectors along `side` of the tile. A flat one may cross into the next line.
template <int kLanes, bool kFlat>
struct Step {
  static constexpr int kCount = TILE / (kLanes * kTransposeThreads);

  int line = 0;
  int position;
  bool exists;

  __device__ Step(int step, const P::Side& side, int length, int lines) {
    const int vector = step * kTransposeThreads + threadIdx.x;
    if constexpr (kFlat) {
      position = vector * kLanes;
      exists = position < length * lines;
    } else {
      line = vector;
      position = side.vectors.divmod(line) * kLanes;
      exists = line < lines && position < length;
    }
  }

  __device__ i64 offset(i64 line_stride, i64 stride) const {
    return line * line_stride + position * (kLanes > 1 ? 1 : stride);
  }
};

__device__ void load_tile(const P& p, i64 origin, int rows, int columns) {
  using Load = Step<LOAD_LANES, FLAT_LOADS>;
  ElementVector<SOURCE, LOAD_LANES> vectors[Load::kCount];
#pragma unroll
  for (int i = 0; i < Load::kCount; ++i) {
    const Load step(i, p.columns, columns, rows);
    vectors[i].load_if(step.exists, p.x, origin + step.offset(p.rows.x_stride, p.columns.x_stride));
  }
#pragma unroll
  for (int i = 0; i < Load::kCount; ++i) {
    const Load step(i, p.columns, columns, rows);
    if (step.exists) vectors[i].copy_by_words(tile + step.line * p.pitch + step.position);
  }
}

__device__ void store_tile(const P& p, i64 origin, int rows, int columns) {
  using Store = Step<STORE_LANES, FLAT_STORES>;
  using Result = ElementVector<RESULT, STORE_LANES>;
  const auto offset = [&](Store step) {
    return origin + step.offset(p.columns.y_stride, p.rows.y_stride);
  };
  Result priors[Store::kCount];
#pragma unroll
  for (int i = 0; ACCUMULATES && i < Store::kCount; ++i) {
    const Store step(i, p.rows, rows, columns);
    priors[i].load_if(step.exists, p.y, offset(step));
  }
  __syncthreads();  // The tile is complete.

  const Real alpha = p.blend.alpha;
  const Real beta = p.blend.beta;
#pragma unroll
  for (int i = 0; i < Store::kCount; ++i) {
    const Store step(i, p.rows, rows, columns);
    if (!step.exists) continue;
    const Result result = Result::of([&](int lane) {
      int row = step.position + lane;
      int column = step.line;
      if constexpr (FLAT_STORES) {
        column = row;
        row = p.rows.vectors.divmod(column);
      }
      const Real value = alpha * widen(tile[row * p.pitch + column]);
      return ACCUMULATES ? value + beta * priors[i][lane] : value;
    });
    result.store(p.y, offset(step));
  }
}

extern "C" __global__ void __launch_bounds__(kTransposeThreads, kLeastBlocks)
    transpose(const __grid_constant__ P p) {
  Offsets<P::kPlaces> places[1];
  p.tiles.locate<Indexing(INDEXING)>(blockIdx.x, 0, places);
  const auto& at = places[0].of;
  const int rows = min(p.rows.extent - at[P::kRow], i64(p.rows.tile));
  const int columns = min(p.columns.extent - at[P::kColumn], i64(p.columns.tile));
  wait_for_prior_kernels();
  load_tile(p, at[P::kX], rows, columns);
  store_tile(p, at[P::kY], rows, columns);
}
