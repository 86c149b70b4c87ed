// The filter gradient on mma.sync. Rows are one group's filters, columns run over taps and x's
// channels, and K runs over y's pixels.
#include "cuda/device/launch_order.cuh"
#include "cuda/gemm/sm80/mma_mainloop.cuh"
#include "cuda/gemm/sm80/mma_store.cuh"
#include "cuda/ops/convolution/sm80/mma_window.cuh"

// Split-K, which leaves fp32 partial sums in the workspace: splits x filters x columns.
constexpr bool kIsSplit = IS_SPLIT;

class PixelReader {
 public:
  using A = Operand<kLeft, false>;
  using B = Operand<kRight, false>;

  // The positions of this thread's lines.
  struct Step {
    struct {
      Position position;
      bool exists;
    } a[A::Tile::kPasses], b[B::Tile::kPasses];
  };

  __device__ PixelReader(const Window& window, int group, int first_row, int first_column,
                         int first_step)
      : window_(window), first_position_(first_step * kTileK) {
    const MmaParameters& p = window.p;
#pragma unroll
    for (int panel = 0; panel < A::Tile::kPanels; ++panel) {
      const u32 row =
          existing(first_row + A::Tile::vector(panel) * kVectorElements, p.pixel_channels);
      rows_[panel] = pinned(group * p.pixel_strides.group + row / kVectorElements);
    }
#pragma unroll
    for (int panel = 0; panel < B::Tile::kPanels; ++panel) {
      const Tap tap = window.tap(
          existing(first_column + B::Tile::vector(panel) * kVectorElements, p.filter_columns));
      columns_[panel] =
          pinned(group * p.source_strides.group + tap.source + u32(tap.channel) / kVectorElements);
      coordinates_[panel] = kChecksBounds ? pinned(tap.coordinates) : 0;
    }
  }

  __device__ Step at(int index) const {
    Step step;
    locate<A>(step.a, index);
    locate<B>(step.b, index);
    return step;
  }

  __device__ VectorSource a(const Step& step, int pass, int panel) const {
    const auto& [position, exists] = step.a[pass];
    return {static_cast<const Vector128*>(window_.p.pixels) + (position.pixel + rows_[panel]),
            exists};
  }

  __device__ VectorSource b(const Step& step, int pass, int panel) const {
    const auto& [position, exists] = step.b[pass];
    const bool inside = window_.source_contains(position.coordinates + coordinates_[panel]);
    return {static_cast<const Vector128*>(window_.p.source) + (position.source + columns_[panel]),
            exists && inside};
  }

 private:
  template <class Which, class Lines>
  __device__ void locate(Lines& lines, int step) const {
#pragma unroll
    for (int pass = 0; pass < Which::Tile::kPasses; ++pass) {
      const int index = first_position_ + step * kTileK + Which::Tile::line(pass);
      lines[pass] = {window_.position(index), index < window_.p.positions};
    }
  }

  const Window& window_;
  int first_position_;
  u32 rows_[A::Tile::kPanels];
  u32 columns_[B::Tile::kPanels];
  u32 coordinates_[B::Tile::kPanels];
};

// Writes the part of the tile that lies within `rows` x `columns`. Neighbouring lanes trade halves
// of two fragments, so that each writes 16 bytes and four of them write 64 in a row.
__device__ void store_partial_sums(const Accumulators& acc, float* tile, int pitch, int rows,
                                   int columns) {
  const bool odd = lane() % 2;
#pragma unroll
  for (int down = 0; down < kWarpRows / 8; ++down) {
    const int row = warp_row() + rows_to(down) + lane() / 4;
#pragma unroll
    for (int across = 0; across < kWarpColumns / 8; across += 2) {
      const float* left = &acc[down / 2][across][down % 2 * 2];
      const float* right = &acc[down / 2][across + 1][down % 2 * 2];
      const float first = __shfl_xor_sync(~0U, odd ? left[0] : right[0], 1);
      const float second = __shfl_xor_sync(~0U, odd ? left[1] : right[1], 1);
      const int column = warp_column() + columns_to(across) + 8 * odd + lane() % 4 / 2 * 4;
      if (row < rows && column < columns) {
        *reinterpret_cast<float4*>(tile + row * pitch + column) =
            odd ? float4{first, second, right[0], right[1]}
                : float4{left[0], left[1], first, second};
      }
    }
  }
}

extern "C" __global__ void __launch_bounds__(kThreads, kConfig.resident_blocks)
    mma_filter_gradient(const __grid_constant__ MmaParameters p) {
  int split = blockIdx.x;
  const int first_column = p.column_tiles.divmod(split) * kColumns;
  const int group = p.groups.divmod(split);
  const int first_row = p.row_tiles.divmod(split) * kRows;
  const Window window(p);
  const PixelReader reader(window, group, first_row, first_column,
                           split * p.steps_per_split + min(split, p.long_splits));

  Accumulators acc = {};
  wait_for_prior_kernels();
  Mainloop(reader, acc).run(p.steps_per_split + (split < p.long_splits));

  if constexpr (kIsSplit) {
    const int row = (split * p.groups.value + group) * p.pixel_channels + first_row;
    store_partial_sums(
        acc, static_cast<float*>(p.partial_sums) + row * p.filter_columns + first_column,
        p.filter_columns, p.pixel_channels - first_row, p.filter_columns - first_column);
  } else {
    store_tile(
        acc, Epilogue(p.epilogue),
        [&](int row) {
          if (first_row + row >= p.pixel_channels) return kNoPixel;
          return (group * p.pixel_channels + first_row + row) * p.taps;
        },
        [&](int vector) {
          int tap = first_column + vector * kVectorElements;
          const int channel = p.source_channels.divmod(tap);
          return VectorPlace{tap < p.taps ? tap : kNoPixel, channel};
        });
  }
}
