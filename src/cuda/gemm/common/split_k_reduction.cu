// The second kernel of split-K, which adds the partial sums. The block's threads form `teams`
// teams, each of which adds every teams-th split; team 0 then adds their totals. Macros: THREADS,
// WIDTH, and VECTOR_IS_SPAN, which says that WIDTH neighbouring sums belong to one pixel.

#include "cuda/device/launch_order.cuh"
#include "cuda/gemm/epilogue/epilogue.cuh"

using Sums = Vector<Sum, WIDTH>;

__device__ void accumulate(Sums& total, Sums part) {
#pragma unroll
  for (int i = 0; i < WIDTH; ++i) total.at[i] += part.at[i];
}

extern "C" __global__ __launch_bounds__(THREADS) void split_k_reduction(
    const Sums* partials, int vectors, int splits, int teams, glassdnn::cuda::Divisor pitch,
    const __grid_constant__ EpilogueParameters parameters) {
  __shared__ Sums team_totals[THREADS];
  const int team_size = THREADS / teams;
  const int team = threadIdx.x / team_size;
  const int index = blockIdx.x * team_size + threadIdx.x % team_size;
  wait_for_prior_kernels();

  Sums total{};
  if (index < vectors) {
#pragma unroll 4
    for (int split = team; split < splits; split += teams) {
      accumulate(total, partials[split * vectors + index]);
    }
  }
  team_totals[threadIdx.x] = total;
  __syncthreads();
  if (team != 0 || index >= vectors) return;
  for (int other = 1; other < teams; ++other) {
    accumulate(total, team_totals[other * team_size + threadIdx.x]);
  }

  const Epilogue epilogue(parameters);
#pragma unroll
  for (int i = 0; i < (VECTOR_IS_SPAN ? 1 : WIDTH); ++i) {
    int pixel = index * WIDTH + i;
    const int channel = pitch.divmod(pixel);
    if constexpr (VECTOR_IS_SPAN) {
      epilogue.finish(pixel, channel, total.at);
    } else {
      epilogue.finish<1>(pixel, channel, {total.at[i]});
    }
  }
}
