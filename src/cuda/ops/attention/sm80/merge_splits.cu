// Merges the partial results of blocks that split the keys. A block computes one row of o: its
// warps take the splits round-robin, and the first warp adds up their sums in a fixed order.
#include "cuda/device/launch_order.cuh"
#include "cuda/ops/attention/common/sample.cuh"

using glassdnn::cuda::attention::ForwardWork;
using Quad = Vector<float, 4>;

constexpr int kMostWarps = MOST_WARPS;
constexpr int kQuadsPerLane = (V_WIDTH + 127) / 128;

extern "C" __global__ void __launch_bounds__(kMostWarps * 32)
    merge_splits(const __grid_constant__ AttentionParameters p,
                 const __grid_constant__ ForwardWork work) {
  __shared__ Quad warp_sums[kMostWarps][kQuadsPerLane][32];
  const int lane = threadIdx.x % 32;
  const int warp = threadIdx.x / 32;
  const int warps = blockDim.x / 32;
  const int splits = work.splits.value;
  const int quads = p.v_size / 4;
  const i64 first_slot = i64(blockIdx.x) * splits;
  const float2* totals = reinterpret_cast<const float2*>(work.partial_totals) + first_slot;
  const Quad* partial = reinterpret_cast<const Quad*>(work.partial_o) + first_slot * quads;
  wait_for_prior_kernels();

  float largest = minus_infinity();
  for (int split = lane; split < splits; split += 32) largest = fmaxf(largest, totals[split].x);
  for (int distance = 1; distance < 32; distance *= 2) {
    largest = fmaxf(largest, __shfl_xor_sync(~0U, largest, distance));
  }
  const float origin = largest == minus_infinity() ? 0 : largest;
  const auto weight_of = [&](int split) { return quick_exp2((totals[split].x - origin) * kLog2E); };

  Quad sums[kQuadsPerLane] = {};
#pragma unroll 8
  for (int split = warp; split < splits; split += warps) {
    const float weight = weight_of(split);
    for (int pass = 0; pass < kQuadsPerLane; ++pass) {
      const Quad quad = partial[split * quads + min(pass * 32 + lane, quads - 1)];
      for (int i = 0; i < 4; ++i) sums[pass].at[i] += weight * quad.at[i];
    }
  }
  for (int pass = 0; pass < kQuadsPerLane; ++pass) warp_sums[warp][pass][lane] = sums[pass];
  __syncthreads();
  if (warp != 0) return;

  float total = 0;
  for (int split = lane; split < splits; split += 32) total += weight_of(split) * totals[split].y;
  for (int distance = 1; distance < 32; distance *= 2) {
    total += __shfl_xor_sync(~0U, total, distance);
  }
  const int query = blockIdx.x % p.queries;
  const int head = blockIdx.x / p.queries % p.heads;
  const int sample = blockIdx.x / p.queries / p.heads;
  const Band band(p, sample);
  const Normalizer row(largest, total, sink_of(p, head));
  if (lane == 0) store_statistics(p, band, sample, head, query, row.largest, row.total);
  if (query >= rows_to_write(p.o, band.queries, p.queries)) return;

  auto* o = reinterpret_cast<uint2*>(HeadRows(p.o, sample, head)(query));
  for (int pass = 0; pass < kQuadsPerLane && pass * 32 + lane < quads; ++pass) {
    Quad sum{};
    for (int other = 0; other < warps; ++other) {
      for (int i = 0; i < 4; ++i) sum.at[i] += warp_sums[other][pass][lane].at[i];
    }
    for (float& value : sum.at) value = query < band.queries ? value * row.factor : 0;
    o[pass * 32 + lane] = {narrow_pair<Element>(sum.at[0], sum.at[1]),
                           narrow_pair<Element>(sum.at[2], sum.at[3])};
  }
}
