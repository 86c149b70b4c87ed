// Shared by host and device code.
#pragma once

#include "cuda/device/strided_index.h"

namespace glassdnn::cuda {

// How a kernel turns a linear index into offsets, from the cheapest way to the most general.
enum class Indexing : unsigned char {
  kLinear,  // The box has at most one axis.
  kNarrow,  // Numbers and offsets fit in 31 bits, so multiplications replace the divisions.
  kWide,
};

// A StridedIndex for kernels that cannot afford a division for each point.
template <int kOperands>
struct QuickIndex {
  StridedIndex<kOperands> box;
  Divisor extents[kMaxIndexRank];  // For kNarrow only.
  Indexing indexing;

#ifdef __CUDACC__
  // Finds the offsets of points first, first + distance, and so on. Past the end they are garbage.
  template <Indexing kIndexing, int kPoints>
  __device__ void locate(long long first, int distance, Offsets<kOperands> (&at)[kPoints]) const {
    if constexpr (kIndexing == Indexing::kNarrow) {
      int rest[kPoints];
      int offsets[kPoints][kOperands] = {};
      for (int i = 0; i < kPoints; ++i) rest[i] = int(first) + i * distance;
#pragma unroll 1
      for (int axis = 0; axis < box.rank; ++axis) {
#pragma unroll
        for (int i = 0; i < kPoints; ++i) {
          const int coordinate = extents[axis].divmod(rest[i]);
          for (int k = 0; k < kOperands; ++k)
            offsets[i][k] += coordinate * int(box.strides[axis][k]);
        }
      }
#pragma unroll
      for (int i = 0; i < kPoints; ++i) {
        for (int k = 0; k < kOperands; ++k) at[i].of[k] = offsets[i][k];
      }
    } else {
#pragma unroll
      for (int i = 0; i < kPoints; ++i) {
        const long long point = first + i * distance;
        if constexpr (kIndexing == Indexing::kLinear) {
          for (int k = 0; k < kOperands; ++k) at[i].of[k] = point * box.strides[0][k];
        } else {
          at[i] = box.at(point);
        }
      }
    }
  }
#endif
};

}  // namespace glassdnn::cuda
