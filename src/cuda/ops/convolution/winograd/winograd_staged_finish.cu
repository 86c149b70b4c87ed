// Turns the 36 sums of each filter and channel into its nine taps. The grid is panels of channels
// by filters.

#include "cuda/device/launch_order.cuh"
#include "cuda/gemm/epilogue/epilogue.cuh"
#include "cuda/ops/convolution/winograd/winograd_square.cuh"
#include "cuda/ops/convolution/winograd/winograd_staged_parameters.h"

using Staged = StagedWinograd;

// G' is scaled to whole numbers and applied in fp64, so that exact sums give exact taps.
constexpr double kScale = 15;

__device__ inline Line<3, double> by_g_transposed(Line<6, double> line) {
  const auto [a, b, c, d, e, f] = line.at;
  return {15 * a + 5 * (c - b) + d - 16 * e,  //
          2 * d + 8 * e - 5 * (c + b),        //
          15 * f + 5 * (c - b) + 4 * (d - e)};
}

__device__ inline Line<3> by_magnitudes_of_g_transposed(Line<6> line) {
  const auto [a, b, c, d, e, f] = line.at;
  const float ones = (fabs(b) + fabs(c)) * (1.F / 3);
  const float two = fabs(d) * (1.F / 15), half = fabs(e) * (4.F / 15);
  return {fabs(a) + ones + two + 4 * half,  //
          ones + 2 * two + 2 * half,        //
          fabs(f) + ones + 4 * two + half};
}

extern "C" __global__ __launch_bounds__(Staged::kFinishThreads) void winograd_staged_finish(
    const __grid_constant__ StagedWinogradParameters p,
    const __grid_constant__ EpilogueParameters parameters) {
  __shared__ float taps[Staged::kLines][9];
  const int pitch = p.channel_panels * Staged::kLines;
  const int point_size = p.filter_panels * Staged::kLines * pitch;
  const float* sums = p.sums + blockIdx.y * pitch + blockIdx.x * Staged::kLines + (threadIdx.x ^ 1);
  wait_for_prior_kernels();

  Square<6> points{};
#pragma unroll 1
  for (int split = 0; split < p.splits; ++split) {
#pragma unroll
    for (int i = 0; i < Staged::kPoints; ++i, sums += point_size) points.at[i / 6][i % 6] += *sums;
  }
  Square<6, double> wide;
#pragma unroll
  for (int i = 0; i < Staged::kPoints; ++i) wide.at[i / 6][i % 6] = points.at[i / 6][i % 6];
  const Square<3, double> scaled = wide.transformed(by_g_transposed);
  const Square<3> magnitudes = points.transformed(by_magnitudes_of_g_transposed);
#pragma unroll
  for (int tap = 0; tap < 9; ++tap) {
    const int y = tap / 3, x = tap % 3;
    taps[threadIdx.x][p.flips ? 8 - tap : tap] =
        flush_rounding_error(scaled.at[y][x] * (1 / (kScale * kScale)), magnitudes.at[y][x]);
  }
  __syncthreads();  // Neighbouring threads now take neighbouring elements of the filter.

  const Epilogue epilogue(parameters);
#pragma unroll
  for (int round = 0; round < 9; ++round) {
    const int cell = round * Staged::kLines + threadIdx.x;
    const int line = Epilogue::kRunsAlongPixels ? cell / 9 : threadIdx.x;
    const int tap = Epilogue::kRunsAlongPixels ? cell % 9 : round;
    epilogue.finish<1>(int(p.first_filter + blockIdx.y) * 9 + tap,
                       p.first_channel + blockIdx.x * Staged::kLines + line, {taps[line][tap]});
  }
}
