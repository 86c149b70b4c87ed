#pragma once

// One instruction, accurate to 2 ulp. Results below 2^-126 become 0.
__device__ inline float quick_exp2(float exponent) {
  float power;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(power) : "f"(exponent));
  return power;
}
