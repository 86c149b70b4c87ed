// Any GEMM on the FMA units. Rows are M, and columns are N.
//
// Macros: those of general_tile.cuh, and A_IS_K_MAJOR and B_IS_K_MAJOR, which say whether adjacent
// threads should load along K.
#include "cuda/device/launch_order.cuh"
#include "cuda/gemm/common/gemm_parameters.h"
#include "cuda/gemm/simt/general_tile.cuh"

using namespace glassdnn::cuda;

// K is accumulated in stretches of this length.
constexpr int kStretch = 256;

// What one block computes.
struct Share {
  const Element* operands[2];  // At the tile's first row or column, and at k = 0.
  int first[2];
  int inside[2];   // How many of the tile's rows and columns lie within the limits, or more.
  i64 begin, end;  // Along K.
  i64 first_pixel;

  __device__ Share(const GeneralMatmulParameters& p, i64 block) {
    const auto tiles = [&](int which, int size) {
      return (i64(p.operands[which].extent) + size - 1) / size;
    };
    first[kNOperand] = divmod(block, tiles(kNOperand, kColumns)) * kColumns;
    first[kMOperand] = divmod(block, tiles(kMOperand, kRows)) * kRows;
    first_pixel = block * p.operands[kMOperand].extent + first[kMOperand];
    const i64 batch = divmod(block, p.batches);
    const auto limit = [&](int tensor, int extent) {
      const int* limits = p.limits[tensor - kMLimits];
      return limits == nullptr ? extent
                               : max(0, min(limits[p.batch.offset(tensor, batch)], extent));
    };
#pragma unroll
    for (int which = 0; which < 2; ++which) {
      const OperandMatrix& matrix = p.operands[which];
      operands[which] = static_cast<const Element*>(matrix.data) + p.batch.offset(which, batch) +
                        first[which] * matrix.stride;
      inside[which] = limit(kMLimits + which, matrix.extent) - first[which];
    }
    begin = block * p.split_length;
    end = inside[0] > 0 && inside[1] > 0
              ? min(begin + p.split_length, i64(limit(kKLimits, p.size_k)))
              : 0;
  }
};

extern "C" __global__ void __launch_bounds__(kThreads, 2)
    general_matmul(const __grid_constant__ GeneralMatmulParameters p,
                   const __grid_constant__ EpilogueParameters epilogue) {
  __shared__ union {
    Operands operands;
    Sheet sheet;
  } shared;
  // In shared memory, so that it takes no registers from the main loop.
  alignas(Share) __shared__ u8 share_bytes[sizeof(Share)];
  Share& share = reinterpret_cast<Share&>(share_bytes);
  wait_for_prior_kernels();

  for (i64 block = blockIdx.x; block < p.blocks; block += gridDim.x) {
    if (threadIdx.x == 0) share = Share(p, block);
    __syncthreads();
    Accumulators acc = {};
    for (i64 first = share.begin; first < share.end; first += kStretch) {
      const int length = min(share.end - first, i64(kStretch));
      const auto reader_of = [&](int which) {
        const OperandMatrix& matrix = p.operands[which];
        const Element* stretch = share.operands[which] + first * matrix.k_stride;
        return [&matrix, stretch, length, inside = share.inside[which]](int line, int k) {
          return line < inside && k < length
                     ? load(stretch, line * matrix.stride + k * matrix.k_stride)
                     : 0;
        };
      };
      multiply_stretch<A_IS_K_MAJOR, B_IS_K_MAJOR>(length, reader_of(kMOperand),
                                                   reader_of(kNOperand), shared.operands, acc);
    }
    store_sheets<false>(acc, shared.sheet, [&](int row, int column, Sum sum) {
      if (row >= p.operands[kMOperand].extent - share.first[kMOperand] ||
          column >= p.operands[kNOperand].extent - share.first[kNOperand]) {
        return;
      }
      const bool is_inside = row < share.inside[kMOperand] && column < share.inside[kNOperand];
      Epilogue(epilogue).finish<1>(share.first_pixel + row, share.first[kNOperand] + column,
                                   {is_inside ? sum : Sum(p.padding)});
    });
  }
}
