// Indices that may pass 2^31. Each divmod() divides `number` in place, and returns the remainder.
#pragma once

#include "cuda/device/divisor.h"
#include "cuda/device/types.cuh"

using glassdnn::cuda::Divisor;

__device__ inline i64 divmod(i64& number, i64 divisor) {
  const u64 whole = number;
  number = whole / divisor;
  return whole - number * divisor;
}

__device__ inline int divmod(int& number, const Divisor& divisor) { return divisor.divmod(number); }

__device__ inline int divmod(i64& number, const Divisor& divisor) {
  if (number >> 31 != 0) return divmod(number, i64(divisor.value));
  int small = number;
  const int remainder = divisor.divmod(small);
  number = small;
  return remainder;
}
