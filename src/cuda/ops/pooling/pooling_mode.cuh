// How the fast pooling kernels combine values. Macros: MODE, PROPAGATES_NAN.
#pragma once

#include "cuda/device/reduce.cuh"

// In the order of Pooling::Mode.
enum Mode { kMaximum, kAverageWithPadding, kAverageWithoutPadding };

// A value that changes no result. Where NaN is ignored, it also equals no maximum.
__device__ inline float neutral() {
  if (MODE != kMaximum) return 0;
  return PROPAGATES_NAN ? negative_infinity<float>() : __uint_as_float(0x7FFFFFFF);
}

__device__ inline float combine(float a, float b) {
  if (MODE != kMaximum) return a + b;
  if (!PROPAGATES_NAN) return fmaxf(a, b);
#if __CUDA_ARCH__ >= 800
  float larger;
  asm("max.NaN.f32 %0, %1, %2;" : "=f"(larger) : "f"(a), "f"(b));
  return larger;
#else
  return isnan(a) || isnan(b) ? a + b : fmaxf(a, b);
#endif
}

// The maximum of no numbers at all is minus infinity.
__device__ inline float finish_maximum(float combined) {
  return PROPAGATES_NAN ? combined : fmaxf(combined, negative_infinity<float>());
}

// Adding zero canonicalizes -0 and NaNs, so that values tie exactly when their bits are equal.
__device__ inline float canonical(float value) { return value + 0.0F; }
