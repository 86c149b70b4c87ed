// Any matrix product on the FMA units. Rows are pixels, and columns are channels.
//
// Macros: those of general_tile.cuh, and for each factor whether neighbouring threads should fetch
// along the depth.
#include "cuda/device/launch_order.cuh"
#include "cuda/gemm/common/product_parameters.h"
#include "cuda/gemm/simt/general_tile.cuh"

using namespace glassdnn::cuda;

// Sums of this many terms are added up.
constexpr int kStretch = 256;

// What one block computes.
struct Share {
  const Element* factors[2];  // At the tile's first row or column, and at depth 0.
  int first[2];
  int inside[2];   // How many of the tile's rows and columns lie within the limits, or more.
  i64 begin, end;  // Of the depth.
  i64 first_pixel;

  __device__ Share(const GeneralMatmulParameters& p, i64 block) {
    const auto tiles = [&](int factor, int size) {
      return (i64(p.factors[factor].extent) + size - 1) / size;
    };
    first[kChannelFactor] = divmod(block, tiles(kChannelFactor, kColumns)) * kColumns;
    first[kPixelFactor] = divmod(block, tiles(kPixelFactor, kRows)) * kRows;
    first_pixel = block * p.factors[kPixelFactor].extent + first[kPixelFactor];
    const i64 batch = divmod(block, p.batches);
    const auto limit = [&](int tensor, int extent) {
      const int* limits = p.limits[tensor - kPixelLimits];
      return limits == nullptr ? extent
                               : max(0, min(limits[p.batch.offset(tensor, batch)], extent));
    };
#pragma unroll
    for (int factor = 0; factor < 2; ++factor) {
      const FactorMatrix& matrix = p.factors[factor];
      factors[factor] = static_cast<const Element*>(matrix.data) + p.batch.offset(factor, batch) +
                        first[factor] * matrix.stride;
      inside[factor] = limit(kPixelLimits + factor, matrix.extent) - first[factor];
    }
    begin = block * p.split_length;
    end = inside[0] > 0 && inside[1] > 0
              ? min(begin + p.split_length, i64(limit(kDepthLimits, p.depth)))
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
    Sums sums = {};
    for (i64 first = share.begin; first < share.end; first += kStretch) {
      const int length = min(share.end - first, i64(kStretch));
      const auto reader_of = [&](int factor) {
        const FactorMatrix& matrix = p.factors[factor];
        const Element* stretch = share.factors[factor] + first * matrix.depth_stride;
        return [&matrix, stretch, length, inside = share.inside[factor]](int line, int depth) {
          return line < inside && depth < length
                     ? load(stretch, line * matrix.stride + depth * matrix.depth_stride)
                     : 0;
        };
      };
      multiply_stretch<PIXELS_RUN_ALONG_DEPTH, CHANNELS_RUN_ALONG_DEPTH>(
          length, reader_of(kPixelFactor), reader_of(kChannelFactor), shared.operands, sums);
    }
    store_sheets<false>(sums, shared.sheet, [&](int row, int column, Sum sum) {
      if (row >= p.factors[kPixelFactor].extent - share.first[kPixelFactor] ||
          column >= p.factors[kChannelFactor].extent - share.first[kChannelFactor]) {
        return;
      }
      const bool is_inside =
          row < share.inside[kPixelFactor] && column < share.inside[kChannelFactor];
      Epilogue(epilogue).finish<1>(share.first_pixel + row, share.first[kChannelFactor] + column,
                                   {is_inside ? sum : Sum(p.padding)});
    });
  }
}
