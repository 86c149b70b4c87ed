// What all general kernels share.
#pragma once

#include "cuda/gemm/epilogue/epilogue.cuh"
#include "cuda/gemm/simt/general_config.h"

constexpr int kThreads = glassdnn::cuda::GeneralConfig::kThreads;

template <class T = Element>
__device__ Sum load(const void* operand, i64 offset) {
  const T element = static_cast<const T*>(operand)[offset];
  if constexpr (sizeof(T) == 1) {
    return element;
  } else {
    return widen(element);
  }
}
