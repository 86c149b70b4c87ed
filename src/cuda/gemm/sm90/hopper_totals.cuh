// How a warpgroup adds up a tile's share of the epilogue's totals.
#pragma once

#include "cuda/device/mma.cuh"
#include "cuda/device/pipeline.cuh"
#include "cuda/gemm/epilogue/totals.cuh"

// Over the lanes whose numbers differ in the bits from kFirstBit up to kEndBit.
template <int kFirstBit, int kEndBit>
__device__ float sum_over_lanes(float value) {
#pragma unroll
  for (int bit = kFirstBit; bit < kEndBit; bit *= 2) value += __shfl_xor_sync(~0u, value, bit);
  return value;
}

// For accumulators, where four neighbouring lanes have all of one channel.
__device__ inline void store_from_quad(ChannelTotals<1>& totals, const EpilogueParameters& p,
                                       int part, int channel) {
  totals.for_each([&](auto port, float(&sums)[1]) {
    const float total = sum_over_lanes<1, 4>(sums[0]);
    if (threadIdx.x % 4 == 0) store_part(port, p, part, channel, total);
  });
}

// For spans, where the whole warpgroup shares 64 channels. Its warps meet in `buffer`.
template <int kWidth>
__device__ void store_from_warpgroup(ChannelTotals<kWidth>& totals, const EpilogueParameters& p,
                                     int part, int first_channel, u32 buffer, int warpgroup) {
  constexpr int kSpans = 64 / kWidth;
  const int thread = threadIdx.x % kWarpgroupThreads;
  const auto address = [&](int total, int warp, int channel) {
    return buffer + ((total * kWarpgroupWarps + warp) * 64 + channel) * u32(sizeof(float));
  };
  int total = 0;
  totals.for_each([&](auto, float(&sums)[kWidth]) {
#pragma unroll
    for (int i = 0; i < kWidth; ++i) {
      const float of_warp = sum_over_lanes<kSpans, 32>(sums[i]);
      if (thread % 32 >= kSpans) continue;
      asm volatile("st.shared.f32 [%0], %1;" ::"r"(
                       address(total, thread / 32, thread % kSpans * kWidth + i)),
                   "f"(of_warp)
                   : "memory");
    }
    ++total;
  });
  sync_warpgroup(warpgroup);
  total = 0;
  totals.for_each([&](auto port, auto&) {
    float sum = 0;
#pragma unroll
    for (int warp = 0; warp < kWarpgroupWarps; ++warp)
      sum += __uint_as_float(load_shared_word(address(total, warp, thread % 64)));
    if (thread < 64) store_part(port, p, part, first_channel + thread, sum);
    ++total;
  });
}

// Neighbouring lanes have the spans of one pixel's 64 channels, which make one part.
template <int kWidth>
__device__ void store_pixel_totals(const EpilogueParameters& p, int pixel, int channel,
                                   Epilogue::Results<kWidth> results) {
  for_each_total<kPixelTotal>(results, [&]<class Which>(Which, float(&terms)[kWidth]) {
    float sum = 0;
#pragma unroll
    for (int i = 0; i < kWidth; ++i) sum += channel + i < p.channels ? terms[i] : 0;
    sum = sum_over_lanes<1, 64 / kWidth>(sum);
    if (pixel >= 0 && channel % 64 == 0 && channel < p.channels) {
      static_cast<float*>(Which::data(p))[channel / 64 * p.pixels + pixel] = sum;
    }
  });
}
