// The loops of general kernels. cuda/walk/strided_walk.h sets them up on the host.
#pragma once

#include "cuda/device/reduce.cuh"
#include "cuda/device/strided_index.h"
#include "cuda/device/types.cuh"

using namespace glassdnn::cuda;

// A grid-stride loop over the points.
template <int kOperands, class Visit>
__device__ void for_each_point(const StridedIndex<kOperands>& index, Visit visit) {
  const i64 stride = i64(gridDim.x) * kWalkThreads;
  for (i64 point = i64(blockIdx.x) * kWalkThreads + threadIdx.x; point < index.count;
       point += stride) {
    visit(index.at(point));
  }
}

// A thread's part of one group. Past the last group it has no members, but still joins reductions.
template <int kOperands>
struct Group {
  const GroupedIndex<kOperands>& index;
  i64 number;
  Offsets<kOperands> origin;

  __device__ bool exists() const { return number < index.groups.count; }
  // True for one of the block's threads in each group.
  __device__ bool leads() const { return exists() && threadIdx.x < index.lanes; }

  // The blocks along the grid's y axis share the members. A thread gets the same ones every time.
  template <class Visit>
  __device__ void for_each_member(Visit visit) const {
    if (!exists()) return;
    const int rows = kWalkThreads / index.lanes;
    const i64 stride = i64(gridDim.y) * rows;
    i64 member = i64(blockIdx.y) * rows + threadIdx.x / index.lanes;
    if (index.members.rank <= 1) {
      // Without divisions, the loads of several iterations are in flight together.
#pragma unroll 8
      for (; member < index.members.count; member += stride) {
        Offsets<kOperands> at = origin;
        for (int i = 0; i < kOperands; ++i) at.of[i] += member * index.members.strides[0][i];
        visit(at);
      }
    } else {
      for (; member < index.members.count; member += stride)
        visit(index.members.at(member, origin));
    }
  }

  // Merges over the block's threads in this group, and gives each the result. All must call it.
  template <class Partial>
  __device__ Partial reduce(Partial partial) const {
    __shared__ Partial scratch[kWalkThreads];
    const Partial total = reduce_lanes(partial, index.lanes, kWalkThreads, scratch);
    __syncthreads();
    return total;
  }
};

template <int kOperands, class Visit>
__device__ void for_each_group(const GroupedIndex<kOperands>& index, Visit visit) {
  const i64 stride = i64(gridDim.x) * index.lanes;
  for (i64 first = i64(blockIdx.x) * index.lanes; first < index.groups.count; first += stride) {
    const i64 number = first + threadIdx.x % index.lanes;
    visit(Group<kOperands>{index, number, index.groups.at(number)});
  }
}

template <class T>
__device__ Wide<T> read(const void* tensor, i64 offset) {
  return widen(static_cast<const T*>(tensor)[offset]);
}

template <class T>
__device__ void write(void* tensor, i64 offset, Wide<T> value, Blend blend = {1, 0}) {
  value *= Wide<T>(blend.alpha);
  if (blend.beta != 0) value += Wide<T>(blend.beta) * read<T>(tensor, offset);
  static_cast<T*>(tensor)[offset] = narrow<T>(value);
}
