// What the kernels for narrow groups share. docs/kernels/convolution.md explains the
// method. Macros, besides the prologue's and the epilogue's:
//   SOURCE_WIDTH, TARGET_WIDTH     A group's channels on each side
//   ROW_TAPS, COLUMN_TAPS, ROW_STRIDE, COLUMN_STRIDE, ROW_DILATION, COLUMN_DILATION, DATA_GRADIENT
//   CHUNKS, SOURCE_CHUNKS          A block's slab of channels on each side
//   TEAMS                          The warps for each chunk of the target
//   ROWS                           A warp's rows of the target
//   IMAGES                         The images that lie side by side in a tile
//   PAIRS                          A warp's pairs of units in a filter gradient, and otherwise 0
#pragma once

#include "cuda/device/launch_order.cuh"
#include "cuda/device/mma.cuh"
#include "cuda/gemm/epilogue/epilogue.cuh"
#include "cuda/gemm/prologue/prologue.cuh"
#include "cuda/ops/convolution/grouped/grouped_parameters.h"

using namespace glassdnn::cuda;
using namespace glassdnn::cuda::convolution;

constexpr int kThreads = 32 * CHUNKS * TEAMS;
constexpr int kChunkBytes = 16;
constexpr int kImageColumns = kGroupedColumns / IMAGES;

// One axis of the window. A strided data gradient has a phase for each remainder of the target's
// coordinate. Within a phase it is a correlation of stride 1, with a share of the filter's taps.
template <int kFilterTaps, int kStride, int kTapDilation>
struct Axis {
  static constexpr int kPhases = DATA_GRADIENT ? kStride : 1;
  static constexpr int kStep = kStride / kPhases;
  static constexpr int kTaps = (kFilterTaps + kPhases - 1) / kPhases;
  static constexpr int kDilation = kTapDilation;

  // The source extent that this many targets read.
  __device__ static constexpr int extent(int targets) {
    return (targets - 1) * kStep + (kTaps - 1) * kDilation + 1;
  }
  // Where the window of a phase's target number `place` starts.
  __device__ static int start(int place, int phase, int pad) {
    return DATA_GRADIENT ? place + (phase + pad) / kPhases - (kTaps - 1) * kDilation
                         : place * kStep - pad;
  }
  // The filter's tap at this place in the window, or -1.
  __device__ static int filter_tap(int tap, int phase, int pad) {
    const int own = DATA_GRADIENT ? (phase + pad) % kPhases + (kTaps - 1 - tap) * kPhases : tap;
    return tap < kTaps && own < kFilterTaps ? own : -1;
  }
};
using Down = Axis<ROW_TAPS, ROW_STRIDE, ROW_DILATION>;
using Across = Axis<COLUMN_TAPS, COLUMN_STRIDE, COLUMN_DILATION>;

// Groups narrower than a chunk share one, and multiply each other's channels by zero.
constexpr bool kSharesChunks = SOURCE_WIDTH < kChunkChannels;
constexpr int kGroupSourceChunks = kSharesChunks ? 1 : SOURCE_WIDTH / kChunkChannels;
constexpr int kGroupTargetChunks = kSharesChunks ? 1 : TARGET_WIDTH / kChunkChannels;

// A unit is one source chunk at one column of the window. An MMA takes a pair of them, and the last
// pair may repeat its first.
constexpr int kUnits = Across::kTaps * kGroupSourceChunks;
constexpr int kPairs = (kUnits + 1) / 2;

// The first source chunk that a chunk of the target meets.
__device__ inline int source_chunk_of(int target_chunk) {
  return target_chunk / kGroupTargetChunks * kGroupSourceChunks;
}

// The source plane that a target plane meets at one of the filter's planes, or -1.
__device__ inline int source_plane(const GroupedParameters& p, int plane, int tap) {
  int source = plane * p.plane_step - p.pad_planes + tap * p.plane_dilation;
  if constexpr (DATA_GRADIENT) {
    const int spread = plane + p.pad_planes - tap * p.plane_dilation;
    source = spread % p.plane_step == 0 ? spread / p.plane_step : -1;
  }
  return source < p.source.planes ? max(source, -1) : -1;
}

// Where a patch starts in its tensor.
struct Origin {
  int image, plane, top, left, chunk;
};

// Rows and columns count the targets of one phase. `image` is the first of the tile's.
template <int kRows>
struct Tile {
  int row_phase, column_phase, left, top, plane, image;

  __device__ Tile(const GroupedParameters& p, u32 number) {
    column_phase = number % Across::kPhases;
    row_phase = number / Across::kPhases % Down::kPhases;
    image = number / (Across::kPhases * Down::kPhases);
    left = p.tiles_across.divmod(image) * kImageColumns;
    top = p.tiles_down.divmod(image) * kRows;
    plane = p.target_planes.divmod(image);
    image *= IMAGES;
  }

  __device__ int source_top(const GroupedParameters& p) const {
    return Down::start(top, row_phase, p.pad_rows);
  }
  __device__ int source_left(const GroupedParameters& p) const {
    return Across::start(left, column_phase, p.pad_columns);
  }
  __device__ Origin source_origin(const GroupedParameters& p, int source_plane) const {
    return {image, source_plane, source_top(p), source_left(p),
            source_chunk_of(blockIdx.x * CHUNKS)};
  }

  // The epilogue's number for one of the tile's pixels, or -1.
  __device__ int pixel(const GroupedParameters& p, int row, u32 place) const {
    const int own = image + place / kImageColumns;
    row = (top + row) * Down::kPhases + row_phase;
    const int column = (left + place % kImageColumns) * Across::kPhases + column_phase;
    const int number =
        ((own * p.target.planes + plane) * p.target.rows + row) * p.target.columns + column;
    return (row < p.target.rows) & (column < p.target.columns) & (own < p.target.images) ? number
                                                                                         : -1;
  }
};

// Pixels in shared memory, as [row][column][chunk], with kWidth columns from each image. A pixel's
// chunks are permuted by its column, so that one chunk of eight neighbouring pixels covers all the
// banks.
template <int kRows, int kWidth, int kChunks>
struct Patch {
  static constexpr int kColumns = IMAGES * kWidth;
  static constexpr int kSlots = kChunks > 4 ? 8 : kChunks > 2 ? 4 : kChunks;
  static constexpr int kRowBytes = kColumns * kSlots * kChunkBytes;
  static constexpr int kBytes = kRows * kRowBytes;

  u32 base;

  __device__ u32 address(int row, int column, int chunk) const {
    const int slot = chunk ^ u32(column) / (8 / kSlots) % kSlots;
    return base + row * kRowBytes + (column * kSlots + slot) * kChunkBytes;
  }

  // Shares out the chunks among the block's threads, and calls visit(row, column, chunk).
  template <class Visit>
  __device__ static void for_each_chunk(Visit visit) {
    // A tall filter, or a filter gradient's many accumulators, leave no registers for several at
    // once.
    constexpr int kFragments = ROW_TAPS * (PAIRS > 0 ? PAIRS : 1);
#pragma unroll(kFragments > 12 ? 1 : 4)
    for (u32 item = threadIdx.x; item < kRows * kColumns * kChunks; item += kThreads) {
      visit(item / kChunks / kColumns, item / kChunks % kColumns, item % kChunks);
    }
  }

  // What lies outside the tensor becomes zero.
  __device__ void start_loading(const Images& tensor, const Origin& origin) const {
    const Element* data = static_cast<const Element*>(tensor.data) +
                          origin.image * tensor.image_stride + origin.plane * tensor.plane_stride;
    for_each_source(tensor, origin, [&](u32 own, bool exists, u32 offset) {
      copy_async(own, data + (exists ? offset : 0), exists);
    });
  }

  // Ends all of the block's loads. A thread applies the prologue to the chunks that it loaded
  // itself, so that takes no second barrier. They are all of the same channels.
  __device__ void finish_loading(const Images& tensor, const Origin& origin,
                                 const PrologueParameters& before) const {
    static_assert(!kHasPrologue || kThreads % kChunks == 0);
    commit_copies();
    const Prologue prologue(before, (origin.chunk + threadIdx.x % kChunks) * kChunkChannels);
    wait_for_copies<0>();
    if constexpr (kHasPrologue) {
      for_each_source(tensor, origin, [&](u32 own, bool exists, u32) {
        store_shared_vector_if(exists, own, prologue(load_shared_vector(own)));
      });
    }
    __syncthreads();
  }

 private:
  // Calls visit(address, whether the tensor has the chunk, its offset from the origin's plane).
  template <class Visit>
  __device__ void for_each_source(const Images& tensor, const Origin& origin, Visit visit) const {
    for_each_chunk([&](int row, u32 column, int chunk) {
      const u32 next = IMAGES == 1 ? 0 : column / kWidth;
      const u32 y = origin.top + row, x = origin.left + column - next * kWidth;
      const u32 channel = (origin.chunk + chunk) * kChunkChannels;
      const bool exists = (y < tensor.rows) & (x < tensor.columns) & (channel < tensor.channels) &
                          (IMAGES == 1 || origin.image + next < tensor.images);
      visit(address(row, column, chunk), exists,
            next * u32(tensor.image_stride) + y * tensor.row_stride + x * tensor.column_stride +
                channel);
    });
  }
};

template <int kRows>
using SourcePatch = Patch<Down::extent(kRows), Across::extent(kImageColumns), SOURCE_CHUNKS>;
template <int kRows>
using TargetPatch = Patch<kRows, kImageColumns, CHUNKS>;

// Where a unit of the window of the tile's `column` lies in a row of the source patch.
template <class Source>
__device__ u32 unit_address(const Source& source, int row, u32 column, int unit, int chunk) {
  unit = min(unit, kUnits - 1);
  const int start = column / kImageColumns * Across::extent(kImageColumns) +
                    column % kImageColumns * Across::kStep;
  return source.address(row, start + unit / kGroupSourceChunks * Across::kDilation,
                        source_chunk_of(chunk) + unit % kGroupSourceChunks);
}

// Loads each of a warp's source rows once, from `address` down, and calls visit(matrices, target
// row, tap) for every window that holds it.
template <bool kTransposed, int kRowBytes, class Visit>
__device__ void slide_down(u32 address, Visit visit) {
#pragma unroll
  for (int source_row = 0; source_row < Down::extent(ROWS); ++source_row) {
    u32 matrices[4];
    bool is_loaded = false;
#pragma unroll
    for (int tap = 0; tap < Down::kTaps; ++tap) {
      const int start = source_row - tap * Down::kDilation;
      if (start < 0 || start % Down::kStep != 0 || start / Down::kStep >= ROWS) continue;
      if (!is_loaded) load_matrices<kTransposed>(matrices, address + source_row * kRowBytes);
      is_loaded = true;
      visit(matrices, start / Down::kStep, tap);
    }
  }
}
