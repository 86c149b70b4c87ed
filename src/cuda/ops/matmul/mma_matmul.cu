// Matrix products on mma.sync. Rows are pixels, and columns are channels. Those past the end repeat
// the last one and are not stored, so they need no test.
//
// Macros: those of mma_tile.cuh, and for each factor whether its chunks run along the depth.
#include "cuda/device/launch_order.cuh"
#include "cuda/gemm/common/product_parameters.h"
#include "cuda/gemm/common/range.cuh"
#include "cuda/gemm/sm80/mma_mainloop.cuh"
#include "cuda/gemm/sm80/mma_store.cuh"

using namespace glassdnn::cuda;

// This thread's chunks of one factor. Offsets are in chunks.
template <Side kSide, bool kKMajor>
class FactorReader {
 public:
  using Which = Operand<kSide, kKMajor>;

  __device__ FactorReader(const MmaMatmulParameters& p, int batch, int first) : p_(p) {
    const FactorMatrix& matrix = p.factors[kSide];
    matrix_ =
        static_cast<const Chunk*>(matrix.data) + u64(p.batch.offset(kSide, batch)) / kChunkElements;
    pitch_ = u64(kKMajor ? matrix.stride : matrix.depth_stride) / kChunkElements;
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      const int within = kKMajor ? Tile::line(i) : Tile::chunk(i) * kChunkElements;
      const u32 across = min(first + within, matrix.extent - 1);
      across_[i] = pinned(kKMajor ? across * pitch_ : across / kChunkElements);
    }
  }

  __device__ ChunkSource at(int first_depth, int pass, int panel) const {
    const u32 depth =
        first_depth + (kKMajor ? Tile::chunk(panel) * kChunkElements : Tile::line(pass));
    const u32 offset =
        kKMajor ? across_[pass] + depth / kChunkElements : across_[panel] + depth * pitch_;
    return {matrix_ + offset, depth < u32(p_.depth)};
  }

 private:
  using Tile = typename Which::Tile;
  static constexpr int kCount = kKMajor ? Tile::kPasses : Tile::kPanels;

  const MmaMatmulParameters& p_;
  const Chunk* matrix_;
  u32 pitch_;
  u32 across_[kCount];
};

static_assert(int(kLeft) == kPixelFactor && int(kRight) == kChannelFactor);

struct MatrixReader {
  FactorReader<kLeft, PIXELS_RUN_ALONG_DEPTH> left;
  FactorReader<kRight, CHANNELS_RUN_ALONG_DEPTH> right;
  int first_step;

  using A = decltype(left)::Which;
  using B = decltype(right)::Which;
  using Step = int;  // Its first depth.

  __device__ Step at(int step) const { return (first_step + step) * kDepth; }
  __device__ ChunkSource a(Step step, int pass, int panel) const {
    return left.at(step, pass, panel);
  }
  __device__ ChunkSource b(Step step, int pass, int panel) const {
    return right.at(step, pass, panel);
  }
};

extern "C" __global__ void __launch_bounds__(kThreads, RESIDENT_BLOCKS)
    mma_matmul(const __grid_constant__ MmaMatmulParameters p,
               const __grid_constant__ EpilogueParameters epilogue) {
  const TileOrder::Place place = p.order.place_of(blockIdx.x);
  const int first_row = place.along * kRows, first_column = place.across * kColumns;
  const Range steps = Range::part((p.depth + kDepth - 1) / kDepth, place.split, p.splits);
  const MatrixReader reader{
      {p, place.batch, first_row}, {p, place.batch, first_column}, steps.first};

  Sums sums = {};
  wait_for_prior_kernels();
  Mainloop(reader, sums).run(steps.count);

  const int pixels = p.factors[kPixelFactor].extent;
  const int first_pixel = p.order.product_tiles.quotient(blockIdx.x) * pixels + first_row;
  store_tile(
      sums, Epilogue(epilogue),
      [&](int row) { return first_row + row < pixels ? first_pixel + row : kNoPixel; },
      [&](int chunk) {
        return ChunkPlace{0, first_column + chunk * kChunkElements};
      });
}
