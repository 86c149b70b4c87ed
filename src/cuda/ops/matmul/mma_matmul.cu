// GEMMs on mma.sync. Rows are M, and columns are N.
//
// Macros: those of mma_tile.cuh, A_IS_K_MAJOR and B_IS_K_MAJOR.
#include "cuda/device/launch_order.cuh"
#include "cuda/gemm/common/gemm_parameters.h"
#include "cuda/gemm/common/range.cuh"
#include "cuda/gemm/sm80/mma_mainloop.cuh"
#include "cuda/gemm/sm80/mma_store.cuh"

using namespace glassdnn::cuda;

// This thread's vectors of one operand. Offsets are in vectors.
template <Side kSide, bool kKMajor>
class OperandReader {
 public:
  using Which = Operand<kSide, kKMajor>;

  __device__ OperandReader(const MmaMatmulParameters& p, int batch, int first) : p_(p) {
    const OperandMatrix& matrix = p.operands[kSide];
    matrix_ = static_cast<const Vector128*>(matrix.data) +
              u64(p.batch.offset(kSide, batch)) / kVectorElements;
    pitch_ = u64(kKMajor ? matrix.stride : matrix.k_stride) / kVectorElements;
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      const int within = kKMajor ? Tile::line(i) : Tile::vector(i) * kVectorElements;
      const u32 across = existing(first + within, matrix.extent);
      across_[i] = pinned(kKMajor ? across * pitch_ : across / kVectorElements);
    }
  }

  __device__ VectorSource at(int first_k, int pass, int panel) const {
    const u32 k = first_k + (kKMajor ? Tile::vector(panel) * kVectorElements : Tile::line(pass));
    const u32 offset = kKMajor ? across_[pass] + k / kVectorElements : across_[panel] + k * pitch_;
    return {matrix_ + offset, k < u32(p_.size_k)};
  }

 private:
  using Tile = typename Which::Tile;
  static constexpr int kCount = kKMajor ? Tile::kPasses : Tile::kPanels;

  const MmaMatmulParameters& p_;
  const Vector128* matrix_;
  u32 pitch_;
  u32 across_[kCount];
};

static_assert(int(kLeft) == kMOperand && int(kRight) == kNOperand);

struct MatrixReader {
  OperandReader<kLeft, A_IS_K_MAJOR> left;
  OperandReader<kRight, B_IS_K_MAJOR> right;
  int first_step;

  using A = decltype(left)::Which;
  using B = decltype(right)::Which;
  using Step = int;  // Its first k.

  __device__ Step at(int step) const { return (first_step + step) * kTileK; }
  __device__ VectorSource a(Step step, int pass, int panel) const {
    return left.at(step, pass, panel);
  }
  __device__ VectorSource b(Step step, int pass, int panel) const {
    return right.at(step, pass, panel);
  }
};

extern "C" __global__ void __launch_bounds__(kThreads, kConfig.resident_blocks)
    mma_matmul(const __grid_constant__ MmaMatmulParameters p,
               const __grid_constant__ EpilogueParameters epilogue) {
  const TileOrder::Place place = p.order.place_of(blockIdx.x);
  const int first_row = place.along * kRows, first_column = place.across * kColumns;
  const Range steps = Range::part((p.size_k + kTileK - 1) / kTileK, place.split, p.splits);
  const MatrixReader reader{
      {p, place.batch, first_row}, {p, place.batch, first_column}, steps.first};

  Accumulators acc = {};
  wait_for_prior_kernels();
  Mainloop(reader, acc).run(steps.count);

  const int size_m = p.operands[kMOperand].extent;
  const int first_pixel = p.order.gemm_tiles.quotient(blockIdx.x) * size_m + first_row;
  store_tile(
      acc, Epilogue(epilogue),
      [&](int row) { return first_row + row < size_m ? first_pixel + row : kNoPixel; },
      [&](int vector) {
        return VectorPlace{0, first_column + vector * kVectorElements};
      });
}
