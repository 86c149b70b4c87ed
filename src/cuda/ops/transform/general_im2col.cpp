#include "cuda/engines.h"
#include "cuda/ops/transform/gather.h"
#include "cuda/walk/strided_walk.h"
#include "problem/transform.h"

namespace glassdnn::cuda::transform {
namespace {

// y with the axes: batch, channel, the window's, then the spatial ones.
Tensor unfolded(const Im2Col& problem) {
  const Tensor& y = problem.y;
  int64_t taps = problem.window.product();
  Dims dims{y.dim(0), problem.x.dim(1)};
  Dims strides{y.stride(0), taps * y.stride(1)};
  for (const int64_t extent : problem.window) {
    taps /= extent;
    dims.push_back(extent);
    strides.push_back(taps * y.stride(1));
  }
  for (int axis = 2; axis < y.rank(); ++axis) {
    dims.push_back(y.dim(axis));
    strides.push_back(y.stride(axis));
  }
  return {y.type(), dims, strides, y.alignment()};
}

Launcher prepare(const Im2Col& problem, int /*variant*/, Gpu& gpu) {
  const Tensor y = unfolded(problem);
  const int spatial_axes = problem.window.size();
  std::vector<Gather::Coordinate> coordinates(problem.x.rank(), {0, Dims::filled(y.rank(), 0)});
  coordinates[0].steps[0] = 1;
  coordinates[1].steps[1] = 1;
  for (int axis = 0; axis < spatial_axes; ++axis) {
    const int64_t dilation = problem.dilation[axis];
    auto& [origin, steps] = coordinates[2 + axis];
    origin = (problem.flips ? (problem.window[axis] - 1) * dilation : 0) - problem.pad[axis];
    steps[2 + axis] = problem.flips ? -dilation : dilation;
    steps[2 + spatial_axes + axis] = problem.stride[axis];
  }
  return [gather = Gather(problem.x, y, coordinates, false, gpu)](const Arguments& arguments) {
    gather.launch(arguments.operands[Im2Col::kX], arguments.operands[Im2Col::kY], {1, 0},
                  arguments.stream);
  };
}

}  // namespace

const Engine& general_im2col() {
  static const GpuEngine<Im2Col> kEngine({0, "general_im2col", Tier::kGeneral},
                                         offer_always<Im2Col>, prepare);
  return kEngine;
}

}  // namespace glassdnn::cuda::transform
