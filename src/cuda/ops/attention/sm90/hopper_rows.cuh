// A warp's 16 rows of a head, distributed over its threads like an Accumulator.
#pragma once

#include "cuda/device/wgmma.cuh"
#include "cuda/ops/attention/common/sample.cuh"

// Four lanes share each row.
__device__ inline float sum_over_row(float value) {
  value += __shfl_xor_sync(~0u, value, 1);
  return value + __shfl_xor_sync(~0u, value, 2);
}

// Where Accumulator::at[i] lies from the thread's first element: in which of its two rows, and how
// many columns on.
__device__ constexpr int half_of(int i) { return i / 2 % 2; }
__device__ constexpr int column_of(int i) { return i / 4 * 8 + i % 2; }

struct Rows {
  int sample, head;
  int first;
  int length, extent;  // Of the sample, and of the tensors.

  __device__ int row(int half) const { return first + threadIdx.x % 32 / 4 + 8 * half; }
  __device__ bool exists(int half) const { return row(half) < length; }
  // How many of a result's rows are written.
  __device__ int written(const AttentionTensor& tensor) const {
    return rows_to_write(tensor, length, extent);
  }

  template <class T>
  __device__ T* address(const AttentionTensor& tensor, int half) const {
    return head_of<T>(tensor, sample, head) + row(half) * tensor.row_stride;
  }

  // Writes the first `size` columns of acc, each row times its factor. Rows past
  // the length get zeros.
  template <int kSize>
  __device__ void store(const AttentionTensor& tensor, int size, const Accumulator<kSize>& acc,
                        const float (&factors)[2]) const {
    const int own = threadIdx.x % 4 * 8;
    Element* const upper = address<Element>(tensor, 0) + own;
    Element* const lines[2] = {upper, upper + 8 * tensor.row_stride};
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const int width = exists(half) ? size - own : 0;
#pragma unroll
      for (int column = 0; column < kSize; column += 32) {
        u32 pairs[4] = {};
#pragma unroll
        for (int j = 0; j < 4 && column + 8 * j < kSize; ++j) {
          const float* pair = acc.at + column / 2 + 4 * j + 2 * half;
          pairs[j] = narrow_pair<Element>(pair[0] * factors[half], pair[1] * factors[half]);
        }
        transpose_over_row(pairs);
        if (column < width) {
          *reinterpret_cast<uint4*>(lines[half] + column) = {pairs[0], pairs[1], pairs[2],
                                                             pairs[3]};
        }
      }
    }
    if (length == extent) return;
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      if (exists(half) || row(half) >= written(tensor)) continue;
#pragma unroll 1
      for (int column = 0; column < size - own; column += 32) {
        *reinterpret_cast<uint4*>(lines[half] + column) = {};
      }
    }
  }

 private:
  // Word j of a row's lane t changes places with word t of its lane j.
  __device__ static void transpose_over_row(u32 (&words)[4]) {
#pragma unroll
    for (int bit = 1; bit <= 2; bit *= 2) {
      const bool upper = threadIdx.x & bit;
#pragma unroll
      for (int j = 0; j < 4; ++j) {
        if (j & bit) continue;
        const u32 received = __shfl_xor_sync(~0u, upper ? words[j] : words[j + bit], bit);
        words[j] = upper ? received : words[j];
        words[j + bit] = upper ? words[j + bit] : received;
      }
    }
  }
};
