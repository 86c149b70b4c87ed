// How the few-channel kernels divide the output, and bring x to shared memory.
//
// Rows of x may start at any element, but asynchronous copies need alignment. So each patch row
// first arrives raw, with whatever surrounds it. The warp that asked for it then moves it to its
// place in the patch, and puts zeros where it lies beside the image. Pixels of whole vectors need
// no such unpacking.
#pragma once

#include "cuda/device/launch_order.cuh"
#include "cuda/device/mma.cuh"
#include "cuda/gemm/epilogue/epilogue.cuh"
#include "cuda/ops/convolution/stem/few_channels_parameters.h"

using glassdnn::cuda::convolution::FewChannelsLayout;
using glassdnn::cuda::convolution::FewChannelsParameters;

constexpr FewChannelsLayout kLayout{CHANNELS,      FILTER_HEIGHT, FILTER_WIDTH, ROW_STRIDE,
                                    COLUMN_STRIDE, TILE_HEIGHT,   TILE_WIDTH,   STAGES,
                                    BLOCK_FILTERS, TEAMS,         TEAM_WARPS};
constexpr int kWarps = kLayout.warps();
constexpr int kThreads = 32 * kWarps;
constexpr int kRun = kLayout.run();
constexpr int kStep = kLayout.step();
constexpr int kWindowElements = kLayout.window_elements();
constexpr int kRowPitch = kLayout.row_pitch();
constexpr int kCopyPitch = kLayout.copy_pitch();
constexpr bool kUnpacks = kLayout.unpacks();
static_assert(kUnpacks || kRowPitch == 4 * kLayout.raw_row_vectors());
constexpr int kStripPixels = FewChannelsLayout::kStripPixels;
constexpr int kStrips = kLayout.tile_pixels() / kStripPixels;

extern __shared__ __align__(128) u8 shared_memory[];

__device__ inline int lane_index() { return threadIdx.x % 32; }
// The shuffle tells the compiler that the value is warp-uniform.
__device__ inline int warp_index() {
  const int warp = __shfl_sync(~0U, threadIdx.x / 32, 0);
  __builtin_assume(warp >= 0 && warp < kWarps);
  return warp;
}

// Shares out the cells of a grid among a warp's lanes. A lane's cells are constant distances apart,
// so that their addresses need few registers.
template <int kRows, int kColumns, class Visit>
__device__ void for_each_cell(Visit visit) {
  constexpr int kRowLanes = [] {
    int lanes = 1;
    while (lanes < kColumns && lanes < 32) lanes *= 2;
    return lanes;
  }();
#pragma unroll
  for (int first_row = 0; first_row < kRows; first_row += 32 / kRowLanes) {
#pragma unroll
    for (int first_column = 0; first_column < kColumns; first_column += kRowLanes) {
      const int row = first_row + lane_index() / kRowLanes;
      const int column = first_column + lane_index() % kRowLanes;
      if (row < kRows && column < kColumns) visit(row, column);
    }
  }
}

// Starts to copy a vector of which only `count` elements are read. The others become zeros.
__device__ inline void copy_elements_async(u16* destination, const u16* source, u32 count) {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(shared_address(destination)),
               "l"(source), "r"(2 * count)
               : "memory");
#else
  copy_async(shared_address(destination), source, count == 8);
  for (u32 i = 0; i < count % 8; ++i) destination[i] = source[i];
#endif
}

// Where a filter keeps the weight of element `element` of the window's run `row`.
__device__ inline int weight_index(int row, int element) {
  if constexpr (FLIPS) {
    return kWindowElements - row * kRun - (element / CHANNELS + 1) * CHANNELS + element % CHANNELS;
  }
  return row * kRun + element;
}

// The word of a patch row at which the run of the tile's column `column` starts.
__device__ inline int run_start(u32 column) {
  return column * kStep % 2 * kCopyPitch + column * kStep / 2;
}

// A tile's first output pixel.
struct Tile {
  int image, row, column;

  __device__ Tile(const FewChannelsParameters& problem, int index) {
    column = problem.tiles_across.divmod(index) * TILE_WIDTH;
    row = problem.tiles_down.divmod(index) * TILE_HEIGHT;
    image = index;
  }

  // Its first pixel's number in y.
  __device__ u32 pixel(const FewChannelsParameters& problem) const {
    return (image * problem.output_height + row) * problem.output_width + column;
  }
};

// A strip's first pixel, within its tile.
struct Strip {
  int row, column;

  __device__ explicit Strip(u32 index)
      : row(index / (TILE_WIDTH / kStripPixels)),
        column(index % (TILE_WIDTH / kStripPixels) * kStripPixels) {}

  __device__ Strip operator+(Strip other) const {
    other.row += row;
    other.column += column;
    return other;
  }

  // In words of the patch.
  __device__ int patch_offset() const {
    return row * (ROW_STRIDE * kRowPitch) + column / 2 * kStep;
  }
  // In pixels of y, from the tile's.
  __device__ u32 pixel(const FewChannelsParameters& problem) const {
    return row * problem.output_width + column;
  }
  // How many of its pixels exist. It may be negative, or more than it has.
  __device__ int pixels(const FewChannelsParameters& problem, const Tile& tile) const {
    return tile.row + row < problem.output_height ? problem.output_width - tile.column - column : 0;
  }
};

// Warp w looks after patch rows w, w + kWarps and so on. No other warp touches their raw form.
class Input {
 public:
  __device__ Input(const FewChannelsParameters& problem, int warp)
      : problem_(problem), warp_(warp), row_elements_(problem.width * CHANNELS) {}

  // What follows the raw patches. It is free until the first tile is unpacked.
  __device__ static u16* spare() { return raw(STAGES); }

  // Starts the copies of a tile's raw rows. Rows above and below the image become zeros, and so do
  // the pixels beside it if no unpacking follows.
  __device__ void request(const Tile& tile, int stage) const {
    const u16* x = static_cast<const u16*>(problem_.x);
    const u32 top = top_of(tile);
    const u32 origin = origin_of(tile);
    u16* destination = raw(stage) + 8 * kRowVectors * warp_;
    for_each_cell<kWarpRows, kRowVectors>([&](int i, int vector) {
      if (!has_row(i)) return;
      const u32 element = ((origin + i * kWarps * row_elements_) & ~7U) + 8 * vector;
      const bool exists =
          top + i * kWarps < u32(problem_.height) &&
          (kUnpacks ? element < problem_.x_elements : left_of(tile) + 8 * vector < row_elements_);
      copy_elements_async(destination + 8 * (i * kWarps * kRowVectors + vector), x + element,
                          exists ? min(problem_.x_elements - element, 8U) : 0);
    });
  }

  // Where a tile's patch is: in its stage, or if it is unpacked, in `which` of the two places.
  __device__ static u32* patch(int stage, int which) {
    return reinterpret_cast<u32*>(
        shared_memory + (kUnpacks ? STAGES * kRawBytes + which * kPatchBytes : stage * kRawBytes));
  }

  // Completes this warp's rows of that patch, once this thread's copies have arrived.
  __device__ void complete(const Tile& tile, int stage, int which) const {
    if constexpr (kUnpacks) unpack(tile, stage, patch(stage, which));
  }

 private:
  static constexpr int kRows = kLayout.patch_rows();
  static constexpr int kWarpRows = (kRows + kWarps - 1) / kWarps;
  static constexpr int kRowWords = kLayout.row_words();
  static constexpr int kRowVectors = kLayout.raw_row_vectors();
  static constexpr int kCopies = kLayout.copies();
  static constexpr int kRawBytes = kLayout.raw_bytes();
  static constexpr int kPatchBytes = kLayout.patch_bytes();

  __device__ static u16* raw(int stage) {
    return reinterpret_cast<u16*>(shared_memory + stage * kRawBytes);
  }

  __device__ void unpack(const Tile& tile, int stage, u32* patch) const {
    __syncwarp();
    const int lane = lane_index();
    const u32 origin = origin_of(tile);
    const u16* source = raw(stage) + 8 * kRowVectors * warp_ + 2 * lane;
    u32* destination = patch + kRowPitch * warp_ + lane;
#pragma unroll
    for (int word = 0; word < kRowWords; word += 32) {
      if (word + lane >= kRowWords) break;
      u32 elements[kWarpRows][kCopies + 1] = {};
#pragma unroll
      for (int i = 0; i < kWarpRows; ++i) {
        const u16* row = source + int((origin + i * kWarps * row_elements_) % 8);
#pragma unroll
        for (int j = 0; j <= kCopies; ++j) {
          if (has_row(i)) elements[i][j] = row[i * kWarps * 8 * kRowVectors + 2 * word + j];
        }
      }
#pragma unroll
      for (int copy = 0; copy < kCopies; ++copy) {
        // Byte 2 of a widened element is zero.
        const u32 element = left_of(tile) + 2 * (word + lane) + copy;
        const u32 selector = (element < row_elements_ ? 0x10 : 0x22) |
                             (element + 1 < row_elements_ ? 0x5400 : 0x2200);
#pragma unroll
        for (int i = 0; i < kWarpRows; ++i) {
          const u32 pair = __byte_perm(elements[i][copy], elements[i][copy + 1], selector);
          if (has_row(i)) destination[copy * kCopyPitch + i * kWarps * kRowPitch + word] = pair;
        }
      }
    }
  }

  __device__ bool has_row(int i) const { return i < kRows / kWarps || warp_ + i * kWarps < kRows; }

  // Where this warp's first row starts: in the image's rows, in that row, and in x.
  // These are unsigned, so that one comparison rejects what lies before or after a range.
  __device__ u32 top_of(const Tile& tile) const {
    return tile.row * ROW_STRIDE + warp_ - problem_.pad_top;
  }
  __device__ u32 left_of(const Tile& tile) const {
    return tile.column * kStep - problem_.pad_left * CHANNELS;
  }
  __device__ u32 origin_of(const Tile& tile) const {
    return (tile.image * problem_.height + top_of(tile)) * row_elements_ + left_of(tile);
  }

  const FewChannelsParameters& problem_;
  int warp_;
  u32 row_elements_;
};

// Runs through the block's tiles, which are gridDim.x apart.
//
// request(tile, stage) starts the copies that a tile needs beside x's. use(tile, stage, patch)
// computes. The one barrier per tile publishes this tile's patch and copies. It also shows that
// all warps are done with the previous tile, whose stage and patch may then be overwritten.
class TileLoop {
 public:
  __device__ TileLoop(const FewChannelsParameters& problem, int warp)
      : problem_(problem), input_(problem, warp) {}

  template <class Request>
  __device__ void fill(Request request) const {
#pragma unroll 1
    for (int stage = 0; stage < STAGES - 1; ++stage) {
      start(blockIdx.x + stage * gridDim.x, stage, request);
    }
  }

  template <class Request, class Use>
  __device__ void run(Request request, Use use) const {
    int stage = 0;
    int free_stage = STAGES - 1;
    int which = 0;
    for (int index = blockIdx.x; index < problem_.tiles; index += gridDim.x) {
      const Tile tile(problem_, index);
      wait_for_copies<STAGES - 2>();
      input_.complete(tile, stage, which);
      __syncthreads();
      start(index + (STAGES - 1) * gridDim.x, free_stage, request);
      use(tile, stage, Input::patch(stage, which));
      free_stage = stage;
      stage = stage == STAGES - 1 ? 0 : stage + 1;
      which ^= 1;
    }
  }

 private:
  template <class Request>
  __device__ void start(int index, int stage, Request request) const {
    if (index < problem_.tiles) {
      const Tile tile(problem_, index);
      input_.request(tile, stage);
      request(tile, stage);
    }
    commit_copies();
  }

  const FewChannelsParameters& problem_;
  Input input_;
};
