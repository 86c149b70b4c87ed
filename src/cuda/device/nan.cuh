#pragma once

// Sums the values, at one instruction each, so infinities of both signs also count as a NaN.
template <int kCount>
__device__ bool has_nan(const float* values) {
  float sums[4] = {};
#pragma unroll
  for (int i = 0; i < kCount; ++i) sums[i % 4] += values[i];
  return isnan(sums[0] + sums[1] + (sums[2] + sums[3]));
}
