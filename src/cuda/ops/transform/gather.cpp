#include "cuda/ops/transform/gather.h"

#include "cuda/walk/map.h"

namespace glassdnn::cuda::transform {
namespace {

using P = GatherParameters;

// The least and the greatest value.
std::pair<int64_t, int64_t> range_of(const Gather::Coordinate& coordinate, const Dims& y_dims) {
  int64_t least = coordinate.origin;
  int64_t most = coordinate.origin;
  for (int axis = 0; axis < y_dims.size(); ++axis) {
    const int64_t reach = coordinate.steps[axis] * (y_dims[axis] - 1);
    (reach < 0 ? least : most) += reach;
  }
  return {least, most};
}

}  // namespace

Gather::Gather(const Tensor& x, const Tensor& y, const std::vector<Coordinate>& coordinates,
               bool accumulates, Gpu& gpu) {
  OperandStrides<P::kPlaces> strides{y.strides(), Dims::filled(y.rank(), 0)};
  int checked = 0;
  int64_t farthest = x.span();
  for (int x_axis = 0; x_axis < x.rank(); ++x_axis) {
    const Coordinate& coordinate = coordinates[x_axis];
    parameters_.origin.of[P::kX] += coordinate.origin * x.stride(x_axis);
    for (int axis = 0; axis < y.rank(); ++axis) {
      strides[P::kX][axis] += coordinate.steps[axis] * x.stride(x_axis);
    }
    const auto [least, most] = range_of(coordinate, y.dims());
    if (least >= 0 && most < x.dim(x_axis)) continue;
    farthest = std::max({farthest, -least, most, x.dim(x_axis)});
    strides[P::kFirstCoordinate + checked] = coordinate.steps;
    parameters_.origin.of[P::kFirstCoordinate + checked] = coordinate.origin;
    parameters_.extents[checked++] = x.dim(x_axis);
  }

  // Each lane takes a register or two, and a thread has at most this many loads in flight.
  constexpr int kMostLoads = 8;
  const auto box = strided_index<P::kPlaces>(y.dims(), strides);
  const int lanes = std::min(whole_lanes(box, P::kY, 0, y), kMostLoads);
  std::ranges::copy(box.strides[0], parameters_.lane_strides.of);
  parameters_.vectors = index_of_vectors(box, lanes);
  const Indexing indexing = parameters_.vectors.indexing;
  const int64_t steps = indexing == Indexing::kWide ? 1 : std::min(kMostLoads / lanes, 4);
  shape_ = {.grid = {ceil_div(box.count / lanes, steps * kGatherThreads), 1, 1},
            .threads = kGatherThreads};
  kernel_ = gpu.load(KernelSpec("cuda/ops/transform/gather.cu", "gather")
                         .with("SOURCE", x.type())
                         .with("RESULT", y.type())
                         .with("REAL", real_type_of({x, y}))
                         .with("LANES", lanes)
                         .with("STEPS", steps)
                         .with("INDEXING", static_cast<int>(indexing))
                         .with("ACCUMULATES", accumulates)
                         .with("COORDINATES", checked)
                         .with("PLACE", farthest <= INT32_MAX ? "u32" : "u64"));
}

void Gather::launch(void* x, void* y, Blend blend, void* stream) const {
  P parameters = parameters_;
  parameters.x = x;
  parameters.y = y;
  parameters.blend = blend;
  kernel_.launch(shape_, stream, parameters);
}

}  // namespace glassdnn::cuda::transform
