// Adds a chunk of tiles to the 36 GEMMs. A block has 128 filters by 64 channels of one point, and a
// warp 32 of those filters. The grid is channels by filters by points and splits.

#include "cuda/device/launch_order.cuh"
#include "cuda/device/mma.cuh"
#include "cuda/device/packed_vector.cuh"
#include "cuda/gemm/common/range.cuh"
#include "cuda/ops/convolution/winograd/winograd_staged_parameters.h"

using namespace glassdnn::cuda;
using namespace glassdnn::cuda::convolution;
using Staged = StagedWinograd;
using Quad = Vector<float, 4>;

constexpr int kStages = 4;
constexpr int kPanels = Staged::kRowPanels + 1;
constexpr int kPanelSize = Staged::kPoints * Staged::kPieceSize;
// A thread's quads of rows lie 16 lines apart, and those of its columns 32.
constexpr int kRowQuads = 2, kColumnQuads = 2;

// A stage has the pieces of a step: the rows', then the columns'. Each octet of lines is padded by
// one k, which puts four octets in different banks.
constexpr u32 kBytesPerK = 8 * sizeof(float), kOctetBytes = (Staged::kTileK + 1) * kBytesPerK;
constexpr u32 kPieceBytes = 8 * kOctetBytes, kStageBytes = kPanels * kPieceBytes;

// ptxas would compute these again in every step, rather than keep them.
__device__ inline u32 pinned_for_ptxas(u32 address) {
  return __shfl_sync(~0U, address, threadIdx.x % 32);
}

__device__ inline Quad load_quad(u32 address) {
  return *static_cast<const Quad*>(__cvta_shared_to_generic(address));
}

extern "C" __global__ void __launch_bounds__(Staged::kGemmThreads, 3)
    winograd_staged_gemm(const __grid_constant__ StagedWinogradParameters p) {
  __shared__ Quad stages[kStages * kStageBytes / sizeof(Quad)];
  const int point = blockIdx.z % Staged::kPoints;
  const Range steps = Range::part(p.steps, blockIdx.z / Staged::kPoints, p.splits);

  // Each thread copies one quad of every piece.
  const int step_size = (p.filter_panels + p.channel_panels) * kPanelSize;
  const float* const first =
      p.operands + steps.first * step_size + point * Staged::kPieceSize + 4 * threadIdx.x;
  const float* rows = first + blockIdx.y * Staged::kRowPanels * kPanelSize;
  const float* columns = first + (p.filter_panels + blockIdx.x) * kPanelSize;
  const u32 own_copy = pinned_for_ptxas(shared_address(stages) + threadIdx.x / 16 * kOctetBytes +
                                        threadIdx.x % 16 * 16);
  const auto copy_next = [&](bool exists, u32 stage) {
    if (exists) {
#pragma unroll
      for (int i = 0; i < kPanels; ++i) {
        copy_async(own_copy + stage * kStageBytes + i * kPieceBytes,
                   i < Staged::kRowPanels ? rows + i * kPanelSize : columns, true);
      }
    }
    commit_copies();
    rows += step_size;
    columns += step_size;
  };

  // Lanes that differ in bit 0 read the same rows, and those that differ in bit 1 the same columns,
  // which halves the cycles of a load from shared memory.
  const u32 lane = threadIdx.x % 32;
  const int row_quad = threadIdx.x / 32 * 8 + lane / 2 % 2 + lane / 8 % 2 * 2;
  const int column_quad = lane % 2 + lane / 4 % 2 * 2 + lane / 16 * 4;
  const auto address_of = [&](int quad) {
    return pinned_for_ptxas(shared_address(stages) + quad / 2 * kOctetBytes + quad % 2 * 16);
  };
  const u32 own_rows = address_of(row_quad);
  const u32 own_columns = address_of(16 * Staged::kRowPanels + column_quad);
  const int pitch = p.channel_panels * Staged::kLines;
  float* const totals =
      p.sums +
      (blockIdx.z * p.filter_panels + blockIdx.y * Staged::kRowPanels) * Staged::kLines * pitch +
      blockIdx.x * Staged::kLines;

  wait_for_prior_kernels();
#pragma unroll
  for (int step = 0; step < kStages - 1; ++step) copy_next(step < steps.count, step);
  if (p.first_step > 0) {
#pragma unroll
    for (int i = 0; i < Staged::kLines / 32; ++i)
      prefetch_to_l2(totals + threadIdx.x * pitch + 32 * i);
  }

  float acc[4 * kRowQuads][4 * kColumnQuads] = {};
#pragma unroll 1
  for (u32 step = 0; step < steps.count; ++step) {
    wait_for_copies<kStages - 2>();
    __syncthreads();  // This stage is complete, and the one before is free.
    copy_next(step + kStages - 1 < steps.count, (step + kStages - 1) % kStages);
#pragma unroll
    for (int k = 0; k < Staged::kTileK; ++k) {
      const u32 offset = step % kStages * kStageBytes + k * kBytesPerK;
      Quad left[kRowQuads], right[kColumnQuads];
#pragma unroll
      for (int i = 0; i < kColumnQuads; ++i) {
        right[i] = load_quad(own_columns + offset + 4 * i * kOctetBytes);
      }
#pragma unroll
      for (int i = 0; i < kRowQuads; ++i)
        left[i] = load_quad(own_rows + offset + 2 * i * kOctetBytes);
#pragma unroll
      for (int row = 0; row < 4 * kRowQuads; ++row) {
#pragma unroll
        for (int column = 0; column < 4 * kColumnQuads; ++column) {
          acc[row][column] += left[row / 4].at[row % 4] * right[column / 4].at[column % 4];
        }
      }
    }
  }

  // Neighbouring columns change places, which keeps each accumulator and its column's operand in
  // different register banks.
#pragma unroll
  for (int half = 0; half < kRowQuads; ++half) {
    const auto total = [&](int row, int quad) {
      return reinterpret_cast<Quad*>(totals + (4 * row_quad + 16 * half + row) * pitch) +
             column_quad + 8 * quad;
    };
    if (p.first_step > 0) {
#pragma unroll
      for (int i = 0; i < 4 * kColumnQuads; ++i) {
        const Quad earlier = *total(i / kColumnQuads, i % kColumnQuads);
        float* const own = &acc[4 * half + i / kColumnQuads][i % kColumnQuads * 4];
#pragma unroll
        for (int j = 0; j < 4; ++j) own[j ^ 1] += earlier.at[j];
      }
    }
#pragma unroll
    for (int i = 0; i < 4 * kColumnQuads; ++i) {
      const float* const own = &acc[4 * half + i / kColumnQuads][i % kColumnQuads * 4];
      *total(i / kColumnQuads, i % kColumnQuads) = {own[1], own[0], own[3], own[2]};
    }
  }
}
