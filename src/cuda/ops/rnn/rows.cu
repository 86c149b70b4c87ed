// What the layer driver does to whole matrices, besides GEMMs. Macros: ELEMENT, and LANES, which
// divides 8 and every width, stride and offset.
#include "cuda/device/launch_order.cuh"
#include "cuda/ops/rnn/lanes.cuh"
#include "cuda/ops/rnn/mask.cuh"
#include "cuda/ops/rnn/rows_parameters.h"

using namespace glassdnn::cuda;
using namespace glassdnn::cuda::rnn;

// Each thread has LANES columns of one step of one sequence, and blockIdx.y picks the copy.
extern "C" __global__ void __launch_bounds__(kRowThreads)
    copy_rows(const __grid_constant__ RowCopyParameters p) {
  wait_for_prior_kernels();
  const RowCopy& copy = p.copies[blockIdx.y];
  const Sequences& sequences = p.sequences;
  const i64 thread = i64(blockIdx.x) * kRowThreads + threadIdx.x;
  const i64 place = thread / (copy.columns / LANES);
  if (place >= i64(sequences.steps) * sequences.batch) return;
  const i64 column = thread * LANES - place * copy.columns;
  const int step = u32(place) / sequences.batch;
  const int sequence = u32(place) % sequences.batch;
  const int length = sequences.length(sequence);
  const bool is_padding = step >= length;
  if (is_padding ? sequences.first_rows != nullptr : copy.from == nullptr) return;

  const i64 row = sequences.row(step, sequence);
  const int source_step = step - copy.lag;
  Lanes values;
  if (is_padding) {
    for (Real& value : values.at) value = copy.padding;
  } else if (source_step < 0 || source_step >= length) {
    values = Lanes::load_or_zero(copy.first, sequence * copy.columns + column);
  } else {
    const i64 source = sequences.row(source_step, sequence) * copy.from_stride + column;
    values = Lanes::load(copy.from, source);
    for (int term = 1; term < copy.terms; ++term) {
      values = values + Lanes::load(copy.from, source + term * copy.columns);
    }
    if (copy.adds) values = values + Lanes::load(copy.to, row * copy.to_stride + column);
    if (copy.mask.key != nullptr) {
      const MaskPiece piece(copy.mask, row, column);
#pragma unroll
      for (int i = 0; i < LANES; ++i) values.at[i] = piece.apply(values.at[i], i);
    }
  }
  values.store(copy.to, row * copy.to_stride + column);
}

// `state` is a DropoutState.
extern "C" __global__ void take_dropout_key(u64* key, u64* state) {
  wait_for_prior_kernels();
  key[0] = state[0];
  key[1] = state[1]++;
}

// Each warp takes every kRowLanes-th row of share blockIdx.y.
extern "C" __global__ void __launch_bounds__(kRowThreads)
    sum_shares(const __grid_constant__ BiasSumParameters p) {
  constexpr int kRowLanes = BiasSumParameters::kRowLanes;
  static_assert(kRowThreads == 32 * kRowLanes);
  __shared__ Real warp_sums[kRowLanes][32 * LANES];
  wait_for_prior_kernels();
  const int warp = threadIdx.x / 32, lane = threadIdx.x % 32;
  const int first_column = blockIdx.x * 32 * LANES;
  const int column = first_column + lane * LANES;
  const i64 end = column < p.columns ? min(p.rows, (blockIdx.y + 1) * p.rows_per_share) : 0;
  Lanes sums;
#pragma unroll 4
  for (i64 row = blockIdx.y * p.rows_per_share + warp; row < end; row += kRowLanes) {
    sums = sums + Lanes::load(p.gates, row * p.gate_stride + column);
  }
#pragma unroll
  for (int i = 0; i < LANES; ++i) warp_sums[warp][lane * LANES + i] = sums.at[i];
  __syncthreads();
  if (threadIdx.x >= min(32 * LANES, p.columns - first_column)) return;
  Real sum = 0;
  for (const auto& of_warp : warp_sums) sum += of_warp[threadIdx.x];
  static_cast<Real*>(p.partial_sums)[i64(blockIdx.y) * p.columns + first_column + threadIdx.x] =
      sum;
}

extern "C" __global__ void __launch_bounds__(kRowThreads)
    finish_biases(const __grid_constant__ BiasSumParameters p) {
  wait_for_prior_kernels();
  const int unit = blockIdx.x * kRowThreads + threadIdx.x;
  const bool is_recurrent = blockIdx.y == 1;
  auto* const bias = static_cast<ELEMENT*>(is_recurrent ? p.recurrent_bias : p.input_bias);
  if (unit >= p.units || bias == nullptr) return;
  const int extra = p.columns - p.units;
  const int column = is_recurrent && unit >= p.units - extra ? unit + extra : unit;
  Real sum = p.accumulates ? widen(bias[unit]) : 0;
#pragma unroll 8
  for (int share = 0; share < p.shares; ++share) {
    sum += static_cast<const Real*>(p.partial_sums)[i64(share) * p.columns + column];
  }
  bias[unit] = narrow<ELEMENT>(sum);
}
