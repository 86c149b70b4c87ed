// The host side of cuda/device/strided_walk.cuh.
#pragma once

#include <algorithm>
#include <array>
#include <bit>

#include "base/math.h"
#include "base/tensor.h"
#include "cuda/device/strided_index.h"
#include "cuda/runtime/kernel.h"
#include "plan/engine.h"

namespace glassdnn::cuda {

static_assert(kMaxIndexRank == kMaxRank);

// Each operand's strides. An absent operand has none.
template <int kOperands>
using OperandStrides = std::array<Dims, kOperands>;

// Walks `dims` with as few axes as the strides allow. The smaller an axis's entry in `order`, the
// faster it moves.
template <int kOperands>
StridedIndex<kOperands> strided_index(const Dims& dims, const OperandStrides<kOperands>& strides,
                                      const Dims& order) {
  std::vector<int> axes;
  for (int axis = dims.size() - 1; axis >= 0; --axis) {
    if (dims[axis] > 1) axes.push_back(axis);
  }
  std::ranges::stable_sort(axes, {}, [&](int axis) { return order[axis]; });

  StridedIndex<kOperands> index{};
  index.count = dims.product();
  for (const int axis : axes) {
    const int last = index.rank - 1;
    bool continues_last = last >= 0;
    for (int operand = 0; operand < kOperands; ++operand) {
      const int64_t stride = strides[operand].empty() ? 0 : strides[operand][axis];
      index.strides[index.rank][operand] = stride;
      continues_last =
          continues_last && stride == index.strides[last][operand] * index.extents[last];
    }
    if (continues_last) {
      index.extents[last] *= dims[axis];
    } else {
      index.extents[index.rank++] = dims[axis];
    }
  }
  return index;
}

// In the memory order of the first operand.
template <int kOperands>
StridedIndex<kOperands> strided_index(const Dims& dims, const OperandStrides<kOperands>& strides) {
  return strided_index<kOperands>(dims, strides, strides[0]);
}

// `group_dims` is `dims` with 1 along the axes that are reduced.
template <int kOperands>
GroupedIndex<kOperands> grouped_index(const Dims& dims, const Dims& group_dims,
                                      const OperandStrides<kOperands>& strides) {
  Dims member_dims = dims;
  for (int axis = 0; axis < dims.size(); ++axis) member_dims[axis] /= group_dims[axis];
  GroupedIndex<kOperands> index{strided_index<kOperands>(group_dims, strides),
                                strided_index<kOperands>(member_dims, strides), 1};

  // Neighbouring threads take neighbouring elements, and short groups leave no thread idle.
  const auto threads_for = [](int64_t count, int64_t most) {
    return static_cast<int>(std::bit_ceil(static_cast<uint64_t>(std::min(count, most))));
  };
  const bool groups_are_inner = index.groups.strides[0][0] < index.members.strides[0][0];
  index.lanes = std::max(groups_are_inner ? threads_for(index.groups.count, 32) : 1,
                         kWalkThreads / threads_for(index.members.count, kWalkThreads));
  return index;
}

// The kernels loop where a grid of this size is too small.
inline LaunchShape walk_shape(int64_t blocks) {
  return {.grid = {std::min<int64_t>(blocks, 1 << 20), 1, 1}, .threads = kWalkThreads};
}

template <int kOperands>
LaunchShape walk_shape(const StridedIndex<kOperands>& index) {
  return walk_shape(ceil_div(index.count, kWalkThreads));
}

template <int kOperands>
LaunchShape walk_shape(const GroupedIndex<kOperands>& index) {
  return walk_shape(ceil_div(index.groups.count, index.lanes));
}

template <class Kind>
Blend blend_of(const Arguments& arguments, bool accumulates) {
  return {arguments.scalars[Kind::kAlpha], accumulates ? arguments.scalars[Kind::kBeta] : 0};
}

// The offer of a general engine that takes every problem and needs no workspace.
template <class Kind>
Offer offer_always(const Kind& /*problem*/, const DeviceDescription& /*device*/) {
  return Offer::only();
}

}  // namespace glassdnn::cuda
