#include "cuda/engines.h"
#include "cuda/ops/transform/gather.h"
#include "cuda/walk/map.h"
#include "problem/transform.h"

namespace glassdnn::cuda::transform {
namespace {

Launcher prepare(const Transform& problem, int variant, Gpu& gpu) {
  if (!problem.pads()) return prepare_copy(problem, variant, gpu);
  std::vector<Gather::Coordinate> coordinates;
  for (int axis = 0; axis < problem.x.rank(); ++axis) {
    coordinates.push_back({-problem.pad[axis], Dims::filled(problem.y.rank(), 0)});
    coordinates.back().steps[axis] = 1;
  }
  const Gather gather(problem.x, problem.y, coordinates, problem.accumulates, gpu);
  return [gather, accumulates = problem.accumulates](const Arguments& arguments) {
    gather.launch(arguments.operands[Transform::kX], arguments.operands[Transform::kY],
                  blend_of<Transform>(arguments, accumulates), arguments.stream);
  };
}

}  // namespace

const Engine& general_transform() {
  static const GpuEngine<Transform> kEngine({0, "general_transform", Tier::kGeneral},
                                            offer_always<Transform>, prepare);
  return kEngine;
}

}  // namespace glassdnn::cuda::transform
