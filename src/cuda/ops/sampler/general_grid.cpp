#include "cuda/ops/sampler/general_grid.h"

#include <algorithm>

#include "base/math.h"
#include "cuda/engines.h"
#include "problem/sampler.h"

namespace glassdnn::cuda::sampler {
namespace {

constexpr int64_t kMostBlocks = 1 << 20;
constexpr int64_t kPointsPerPart = int64_t{16} * kGridThreads;
constexpr int64_t kBlocksPerMultiprocessor = 4;

GridShape shape_of(const AffineGrid& problem, const DeviceDescription& device) {
  GridShape shape{problem.grid.dim(0), problem.grid.dim(1), problem.grid.dim(2), 1};
  if (problem.direction == Direction::kBackward) {
    const int64_t wanted =
        std::min<int64_t>(ceil_div(shape.rows * shape.columns, kPointsPerPart),
                          kBlocksPerMultiprocessor * device.multiprocessors / shape.images);
    shape.parts = static_cast<int>(std::clamp<int64_t>(wanted, 1, kGridThreads));
  }
  return shape;
}

Offer offer(const AffineGrid& problem, const DeviceDescription& device) {
  const int parts = shape_of(problem, device).parts;
  const int64_t sums = parts == 1 ? 0 : problem.theta.elements() * parts;
  return Offer::only(sums * size_of(compute_type_of(problem.grid.type())));
}

LaunchShape blocks(int64_t x, int64_t y = 1) {
  return {.grid = {std::min(x, kMostBlocks), y, 1}, .threads = kGridThreads};
}

Launcher prepare(const AffineGrid& problem, int /*variant*/, Gpu& gpu) {
  const GridShape shape = shape_of(problem, gpu.description());
  const KernelSpec spec =
      KernelSpec("cuda/ops/sampler/general_grid.cu", "grid_forward")
          .with("ELEMENT", problem.grid.type())
          .with("PAIRED", problem.grid.alignment() >= 2 * size_of(problem.grid.type()));
  if (problem.direction == Direction::kForward) {
    const int64_t strips = shape.images * ceil_div(shape.rows, kGridRows) * shape.columns;
    return [=, kernel = gpu.load(spec)](const Arguments& arguments) {
      kernel.launch(blocks(ceil_div(strips, kGridThreads)), arguments.stream,
                    arguments.operands[AffineGrid::kTheta], arguments.operands[AffineGrid::kGrid],
                    shape);
    };
  }
  return [shape, sum = gpu.load(spec.sibling("grid_backward")),
          merge = gpu.load(spec.sibling("grid_merge"))](const Arguments& arguments) {
    void* theta = arguments.operands[AffineGrid::kTheta];
    sum.launch(blocks(shape.images, shape.parts), arguments.stream, theta,
               arguments.operands[AffineGrid::kGrid], shape, arguments.workspace);
    if (shape.parts > 1) {
      merge.launch(blocks(shape.images), arguments.stream, theta, shape, arguments.workspace);
    }
  };
}

}  // namespace

const Engine& general_grid() {
  static const GpuEngine<AffineGrid> kEngine({0, "general_grid", Tier::kGeneral}, offer, prepare);
  return kEngine;
}

}  // namespace glassdnn::cuda::sampler
