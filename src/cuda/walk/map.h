// The host side of cuda/walk/map.cuh.
#pragma once

#include <numeric>
#include <vector>

#include "cuda/gpu.h"
#include "cuda/walk/map_parameters.h"
#include "cuda/walk/strided_walk.h"

namespace glassdnn::cuda {

template <int kOperands>
QuickIndex<kOperands> quick_index(const StridedIndex<kOperands>& box) {
  // Leaves room for the points that the last block has past the end.
  constexpr int64_t kNarrowLimit = (int64_t{1} << 31) - (1 << 16);
  QuickIndex<kOperands> index{box, {}, Indexing::kLinear};
  if (box.rank <= 1) return index;
  int64_t largest = box.count;
  for (int operand = 0; operand < kOperands; ++operand) {
    int64_t reach = 0;
    for (int axis = 0; axis < box.rank; ++axis) {
      reach += (box.extents[axis] - 1) * std::abs(box.strides[axis][operand]);
    }
    largest = std::max(largest, reach);
  }
  index.indexing = largest < kNarrowLimit ? Indexing::kNarrow : Indexing::kWide;
  if (index.indexing == Indexing::kWide) return index;
  for (int axis = 0; axis < box.rank; ++axis) index.extents[axis] = Divisor::of(box.extents[axis]);
  return index;
}

// The most elements of `tensor`, which is `operand` of `box`, that one access can move along
// `axis`. The axis's extent need not be a multiple.
template <int kOperands>
int aligned_lanes(const StridedIndex<kOperands>& box, int operand, int axis, const Tensor& tensor) {
  if (box.strides[axis][operand] != 1) return 1;
  int64_t lanes = std::max(tensor.alignment() / size_of(tensor.type()), 1);
  for (int other = 0; other < box.rank; ++other) {
    if (other != axis) lanes = std::gcd<int64_t>(lanes, box.strides[other][operand]);
  }
  return static_cast<int>(lanes);
}

// As many of those as divide the extent.
template <int kOperands>
int whole_lanes(const StridedIndex<kOperands>& box, int operand, int axis, const Tensor& tensor) {
  return static_cast<int>(std::gcd(aligned_lanes(box, operand, axis, tensor), box.extents[axis]));
}

// An index over `box` whose points are vectors of `lanes` elements along its first axis.
template <int kOperands>
QuickIndex<kOperands> index_of_vectors(StridedIndex<kOperands> box, int lanes) {
  box.count /= lanes;
  box.extents[0] /= lanes;
  for (long long& stride : box.strides[0]) stride *= lanes;
  return quick_index(box);
}

// The most elements of `tensor` that a vector along the first axis can have. Only a linear box may
// have leftovers.
template <int kOperands>
int vector_lanes(const StridedIndex<kOperands>& box, int operand, const Tensor& tensor) {
  return box.rank > 1 ? whole_lanes(box, operand, 0, tensor)
                      : aligned_lanes(box, operand, 0, tensor);
}

// Whether different warps read the same sectors of an input: it is broadcast, or of another layout.
template <int kOperands>
bool rereads(const StridedIndex<kOperands>& box, int operand) {
  for (int axis = 0; axis < box.rank; ++axis) {
    if (box.strides[axis][operand] == 0) return true;
  }
  return box.strides[0][operand] > box.strides[0][0];
}

// How many vectors a thread takes, where the widest has `vector_bytes`.
int steps_for(Indexing indexing, int vector_bytes);

// The host side of places.cuh.
template <int kOperands>
struct VectorPlan {
  // `element_bytes` is the size of the widest type.
  VectorPlan(const StridedIndex<kOperands>& box, int lanes, int element_bytes, int least_steps = 1)
      : walk{index_of_vectors(box, lanes), static_cast<int>(box.count % lanes)},
        lanes(lanes),
        steps(std::max(steps_for(walk.vectors.indexing, lanes * element_bytes), least_steps)) {}

  KernelSpec& define_macros(KernelSpec& spec) const {
    return spec.with("LANES", lanes)
        .with("STEPS", steps)
        .with("INDEXING", static_cast<int>(walk.vectors.indexing));
  }
  LaunchShape shape() const {
    const int64_t blocks = ceil_div(walk.vectors.box.count, int64_t{steps} * kMapThreads);
    return {.grid = {std::max<int64_t>(blocks, 1), 1, 1}, .threads = kMapThreads};
  }

  VectorWalk<kOperands> walk;
  int lanes;
  int steps;
};

// The type of the arithmetic on `tensors`: fp32 if that holds all their values.
DataType real_type_of(const std::vector<Tensor>& tensors);

// A launch of a kernel that is built on map.cuh.
class Map {
 public:
  struct Operands {
    Tensor result;
    std::vector<Tensor> inputs;  // Of the result's rank. Axes of extent 1 are broadcast.
    bool accumulates = false;
    bool walks_row_major = false;  // Otherwise in the result's memory order.
    int least_steps = 1;  // Raise it where a thread has costly work that its vectors share.
  };

  Map(KernelSpec spec, const Operands& operands, Gpu& gpu);

  // With the macros of map.cuh.
  const KernelSpec& spec() const { return spec_; }

  // Launches kernel(parameters, more...). `data` lists the result, then the inputs.
  template <class... More>
  void launch(const std::array<void*, kMapOperands>& data, Blend blend, void* stream,
              const More&... more) const {
    MapParameters parameters = parameters_;
    std::ranges::copy(data, parameters.data);
    parameters.blend = blend;
    kernel_.launch(shape_, stream, parameters, more...);
  }

 private:
  KernelSpec spec_;
  MapParameters parameters_{};
  LaunchShape shape_;
  Kernel kernel_;
};

// y = alpha * x + beta * y
template <class Kind>
Launcher prepare_copy(const Kind& problem, int /*variant*/, Gpu& gpu) {
  const Map map({"cuda/ops/pointwise/copy.cu", "copy"},
                {problem.y, {problem.x}, problem.accumulates}, gpu);
  return [map, accumulates = problem.accumulates](const Arguments& arguments) {
    map.launch({arguments.operands[Kind::kY], arguments.operands[Kind::kX]},
               blend_of<Kind>(arguments, accumulates), arguments.stream);
  };
}

}  // namespace glassdnn::cuda
