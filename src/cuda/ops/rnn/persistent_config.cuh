// The compile-time parameters of a persistent kernel, and each thread's place in it.
#pragma once

#include "cuda/device/pinned.cuh"
#include "cuda/device/pipeline.cuh"
#include "cuda/ops/rnn/cell.cuh"
#include "cuda/ops/rnn/persistent_shape.h"

using namespace glassdnn::cuda;
using namespace glassdnn::cuda::rnn;

using Element = TYPE;
using UnitCell = Cell<CELL, float, TENSOR_CORES>;

constexpr PersistentShape kShape{.gates = UnitCell::kGates,
                                 .element_bytes = sizeof(Element),
                                 .backward = BACKWARD,
                                 .tensor_cores = TENSOR_CORES,
                                 .overlaps = OVERLAPS,
                                 .route = ExchangeRoute(ROUTE),
                                 .members = MEMBERS,
                                 .units = UNITS,
                                 .columns = COLUMNS,
                                 .row_warps = ROW_WARPS,
                                 .held = HELD};

constexpr int kHidden = HIDDEN;
constexpr int kGates = kShape.gates;
constexpr ExchangeRoute kRoute = kShape.route;
constexpr bool kScatters = kShape.scatters();
constexpr int kMembers = kShape.members, kUnits = kShape.units, kColumns = kShape.columns;
constexpr int kRows = kShape.rows(), kSizeK = kShape.size_k();
constexpr int kTiles = kShape.tiles(), kChunks = kShape.chunks();
constexpr int kTileColumns = kShape.tile_columns(), kColumnTiles = kShape.column_tiles();
constexpr int kCells = kShape.cells(), kColumnStride = kShape.column_stride();
constexpr int kTileRows = PersistentShape::kTileRows;
constexpr int kChunkBytes = PersistentShape::kChunkBytes;
constexpr int kChunkElements = kChunkBytes / sizeof(Element);
constexpr int kWordElements = 4 / sizeof(Element);

__device__ inline u32 shared_base() {
  extern __shared__ __align__(16) char shared_memory[];
  return shared_address(shared_memory);
}
template <class T>
__device__ T* shared_at(u32 address) {
  return static_cast<T*>(__cvta_shared_to_generic(address));
}

// A thread's place in the GEMM.
struct Lane {
  int group = threadIdx.x % 32 / 4, quarter = threadIdx.x % 4;
  int row_warp = threadIdx.x / 32 % ROW_WARPS, k_warp = threadIdx.x / 32 / ROW_WARPS;

  // The lane has this row of a tile and the next, which the instruction calls group and group + 8.
  __device__ int row(int tile) const { return (row_warp * kTiles + tile) * kTileRows + 2 * group; }
  // The lane has 16 bytes of a chunk, from this k. Weights and vectors agree on that, so it does
  // not matter that the MMA orders K differently.
  __device__ int first_k(int chunk) const {
    return (k_warp * kChunks + chunk) * kChunkElements + quarter * 4 * kWordElements;
  }
  // In the first tile of columns: whose vector the lane holds, and whose sums it gets.
  __device__ int vector_column() const { return TENSOR_CORES ? group : 0; }
  __device__ int sum_column() const { return TENSOR_CORES ? 2 * quarter : 0; }
};

// What a block's team does.
struct Job {
  int stage, team;

  __device__ bool is_relay() const { return OVERLAPS && stage % 2 == 1; }
  // For a relay, the sweep of the stage before it.
  __device__ int sweep() const { return OVERLAPS ? stage / 2 : stage; }
};

// A thread's place among the cells.
struct Seat {
  int member = blockIdx.x % kMembers;
  int unit = threadIdx.x % kUnits;  // Among the member's own.
  int first_column = threadIdx.x / kUnits;

  __device__ int hidden_unit() const { return member * kUnits + unit; }
  __device__ int column(int cell) const { return first_column + cell * kColumnStride; }
  // Cells that exist take part in the exchange, even if their unit or sequence is only padding.
  __device__ bool has(int cell) const {
    return threadIdx.x < min(kColumnStride, kColumns - cell * kColumnStride) * kUnits;
  }
};

template <class Visit>
__device__ __forceinline__ void for_cells(Visit visit) {
#pragma unroll
  for (int cell = 0; cell < kCells; ++cell) visit(cell);
}

__device__ inline bool warp_has_cells() {
  return warp_index() * 32 < min(kColumnStride, kColumns) * kUnits;
}
