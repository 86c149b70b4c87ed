#include "cuda/engines.h"
#include "cuda/ops/transform/transpose_parameters.h"
#include "cuda/walk/map.h"
#include "problem/transform.h"

namespace glassdnn::cuda::transform {
namespace {

using P = TransposeParameters;
using Box = StridedIndex<2>;

// A tile's side is a multiple of this or the whole extent, so that vectors never cross its edge.
constexpr int64_t kSide = 64;
constexpr int64_t kTileElements = kSide * kSide;
// A smaller matrix would leave most of a block idle, and the caches already merge its accesses.
constexpr int64_t kLeastMatrix = 512;

// In y's memory order, so that axis 0 counts the rows.
Box box_of(const Transform& problem) {
  return strided_index<2>(problem.y.dims(), {problem.y.strides(), problem.x.strides()});
}

// The axis on which x is densest.
int column_axis(const Box& box) {
  int best = 0;
  for (int axis = 1; axis < box.rank; ++axis) {
    const int64_t stride = box.strides[axis][P::kX];
    if (stride != 0 && stride < box.strides[best][P::kX]) best = axis;
  }
  return best;
}

Offer offer(const Transform& problem, const DeviceDescription& /*device*/) {
  if (problem.pads()) return Offer::decline("it does not pad");
  const Box box = box_of(problem);
  const int axis = column_axis(box);
  if (axis == 0) return Offer::decline("x and y are densest on the same axis");
  const int64_t matrix = box.extents[0] * box.extents[axis];
  if (matrix < kLeastMatrix) return Offer::decline("the matrices have only {} elements", matrix);
  return Offer::only();
}

// The longest side that leaves room for the other in a tile.
int64_t side_beside(int64_t other, int64_t extent) {
  const int64_t room = kTileElements / other;
  return extent <= room ? extent : room / kSide * kSide;
}

// How one tensor's part of a tile moves.
struct Access {
  int lanes;
  bool is_flat;
};

// The tensor is dense `along` one axis of the tile, and has its lines `across` the other. Lines of
// odd length cannot be vectorized one by one, but whole, gapless lines form one long line that can.
Access access_of(const Box& box, int operand, const Tensor& tensor, int along, int across,
                 int64_t side) {
  const int lanes = whole_lanes(box, operand, along, tensor);
  if (lanes > 1 || side != box.extents[along] || box.strides[across][operand] != side)
    return {lanes, false};
  Box joined = box;
  joined.strides[across][operand] = 0;
  joined.extents[along] = box.extents[across];
  const int flat_lanes = whole_lanes(joined, operand, along, tensor);
  return {flat_lanes, flat_lanes > 1};
}

P::Side side_of(const Box& box, int axis, int64_t tile, Access access) {
  return {box.extents[axis], box.strides[axis][P::kX], box.strides[axis][P::kY],
          static_cast<int>(tile), Divisor::of(access.is_flat ? tile : tile / access.lanes)};
}

// Walks the tiles in y's memory order.
QuickIndex<P::kPlaces> index_of_tiles(const Box& box, int column_axis, const P& p) {
  StridedIndex<P::kPlaces> tiles{.count = 1, .rank = box.rank, .extents = {}, .strides = {}};
  for (int axis = 0; axis < box.rank; ++axis) {
    const int64_t side = axis == 0 ? p.rows.tile : axis == column_axis ? p.columns.tile : 1;
    tiles.extents[axis] = ceil_div(box.extents[axis], side);
    tiles.count *= tiles.extents[axis];
    for (const int tensor : {P::kY, P::kX}) {
      tiles.strides[axis][tensor] = side * box.strides[axis][tensor];
    }
  }
  tiles.strides[0][P::kRow] = p.rows.tile;
  tiles.strides[column_axis][P::kColumn] = p.columns.tile;
  return quick_index(tiles);
}

Launcher prepare(const Transform& problem, int /*variant*/, Gpu& gpu) {
  const Box box = box_of(problem);
  const int axis = column_axis(box);

  const int64_t rows = side_beside(std::min<int64_t>(box.extents[axis], kSide), box.extents[0]);
  const int64_t columns = side_beside(rows, box.extents[axis]);

  const Access load = access_of(box, P::kX, problem.x, axis, 0, columns);
  const Access store = access_of(box, P::kY, problem.y, 0, axis, rows);
  const int64_t element_bytes = size_of(problem.x.type());
  const int64_t per_word = std::max<int64_t>(4 / element_bytes, 1);
  P parameters{};
  parameters.rows = side_of(box, 0, rows, store);
  parameters.columns = side_of(box, axis, columns, load);
  parameters.pitch =
      static_cast<int>(load.is_flat ? columns : (ceil_div(columns, per_word) | 1) * per_word);
  parameters.tiles = index_of_tiles(box, axis, parameters);

  const LaunchShape shape{
      .grid = {parameters.tiles.box.count, 1, 1},
      .threads = kTransposeThreads,
      .shared_bytes = static_cast<int>(rows * parameters.pitch * element_bytes)};
  const Kernel kernel = gpu.load(KernelSpec("cuda/ops/transform/transpose.cu", "transpose")
                                     .with("SOURCE", problem.x.type())
                                     .with("RESULT", problem.y.type())
                                     .with("REAL", problem.compute_type())
                                     .with("LOAD_LANES", load.lanes)
                                     .with("FLAT_LOADS", load.is_flat)
                                     .with("STORE_LANES", store.lanes)
                                     .with("FLAT_STORES", store.is_flat)
                                     .with("TILE", kTileElements)
                                     .with("INDEXING", static_cast<int>(parameters.tiles.indexing))
                                     .with("ACCUMULATES", problem.accumulates));
  return [=, accumulates = problem.accumulates](const Arguments& arguments) {
    P bound = parameters;
    bound.x = arguments.operands[Transform::kX];
    bound.y = arguments.operands[Transform::kY];
    bound.blend = blend_of<Transform>(arguments, accumulates);
    kernel.launch(shape, arguments.stream, bound);
  };
}

}  // namespace

const Engine& transpose() {
  static const GpuEngine<Transform> kEngine({2, "transpose", Tier::kMma}, offer, prepare);
  return kEngine;
}

}  // namespace glassdnn::cuda::transform
