#pragma once

#include "cuda/device/quick_exp2.cuh"

constexpr float kLog2E = 1.44269504f;

// 1 / (1 + 2^exponent), in three instructions.
__device__ inline float quick_falling_sigmoid(float exponent) {
  float result;
  asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(result) : "f"(1 + quick_exp2(exponent)));
  return result;
}
