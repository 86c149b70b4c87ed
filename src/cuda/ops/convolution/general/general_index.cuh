// What the general kernels share: indices of any size, and the store of one element.
#pragma once

#include "cuda/gemm/simt/general_operand.cuh"
#include "cuda/ops/convolution/common/pass.cuh"
#include "cuda/ops/convolution/general/general_parameters.h"

using glassdnn::cuda::convolution::GeneralParameters;
using glassdnn::cuda::convolution::GeneralStrides;
using glassdnn::cuda::convolution::StridePhase;

constexpr Pass kPass = Pass(PASS);
// A filter gradient that leaves partial sums in the workspace.
constexpr bool kIsSplit = IS_SPLIT;

__device__ inline i64 ceil_div(i64 value, int divisor) { return (value + divisor - 1) / divisor; }

// An element of any of the tensors. Each ignores the indices that it lacks.
struct Index {
  int image, group, channel, column;
  int at[3];

  __device__ i64 offset(const GeneralStrides& strides) const {
    return image * strides.image + group * strides.group + channel * strides.channel +
           column * strides.column + at[0] * strides.axes[0] + at[1] * strides.axes[1] +
           at[2] * strides.axes[2];
  }
};

__device__ inline bool source_contains(const GeneralParameters& p, int axis, int coordinate) {
  return u32(coordinate) < u32(p.axes[axis].source_extent);
}

// `offset` is the element's in the result, and `number` its offset by p.number_strides.
__device__ inline void store_result(const GeneralParameters& p, Sum sum, i64 offset, i64 number,
                                    i64 split) {
  if constexpr (kIsSplit) {
    static_cast<Sum*>(p.partial_sums)[split * p.split_stride + number] = sum;
  } else {
    Epilogue(p.epilogue).finish_element(number, offset, sum);
  }
}
