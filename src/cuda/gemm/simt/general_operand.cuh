// What all general kernels share.
#pragma once

#include "cuda/gemm/epilogue/epilogue.cuh"

constexpr int kThreads = 256;

template <class T = Element>
__device__ Sum load(const void* operand, i64 offset) {
  const T element = static_cast<const T*>(operand)[offset];
  if constexpr (sizeof(T) == 1) {
    return element;
  } else {
    return widen(element);
  }
}
