// Shared by host and device code: how general kernels walk several tensors of any strides at once.
#pragma once

#include "cuda/device/divisor.h"

namespace glassdnn::cuda {

constexpr int kMaxIndexRank = 8;
// The block size of every kernel that walks a StridedIndex or a GroupedIndex.
constexpr int kWalkThreads = 256;

// One element's offset in each of several tensors.
template <int kOperands>
struct Offsets {
  long long of[kOperands];
};

// Maps a linear index to offsets in a box of up to kMaxIndexRank axes. Axis 0 moves fastest.
template <int kOperands>
struct StridedIndex {
  long long count;
  int rank;
  long long extents[kMaxIndexRank];
  long long strides[kMaxIndexRank][kOperands];

  GLASSDNN_SHARED Offsets<kOperands> at(long long index, Offsets<kOperands> origin = {}) const {
    for (int axis = 0; axis < rank; ++axis) {
      const long long outer = axis + 1 < rank ? index / extents[axis] : 0;
      const long long coordinate = index - outer * extents[axis];
      for (int operand = 0; operand < kOperands; ++operand) {
        origin.of[operand] += coordinate * strides[axis][operand];
      }
      index = outer;
    }
    return origin;
  }
};

// A box whose points fall into groups that are each reduced to one value. A block takes `lanes`
// groups at a time, a power of two: thread t works on group t % lanes.
template <int kOperands>
struct GroupedIndex {
  StridedIndex<kOperands> groups;
  StridedIndex<kOperands> members;
  int lanes;
};

// A result becomes alpha * value + beta * itself, and is not read if beta is 0.
struct Blend {
  double alpha;
  double beta;
};

}  // namespace glassdnn::cuda
