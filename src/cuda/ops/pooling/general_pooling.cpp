#include "cuda/ops/pooling/general_pooling.h"

#include "cuda/engines.h"
#include "cuda/ops/pooling/patches.h"
#include "cuda/walk/strided_walk.h"
#include "problem/pooling.h"

namespace glassdnn::cuda::pooling {
namespace {

static_assert(kPoolingTensors == MappingOperands::kCount);

OperandStrides<MappingOperands::kCount> strides_of(const Pooling& problem) {
  return {problem.x.strides(), problem.y.strides(), problem.dy.strides(), problem.dx.strides()};
}

PoolingGeometry geometry_of(const Pooling& problem) {
  const auto strides = strides_of(problem);
  const int missing = kPoolingAxes - problem.window.size();
  PoolingGeometry geometry{.propagates_nan = problem.propagates_nan,
                           .is_affine = problem.is_affine};
  std::fill_n(geometry.axes, missing, PoolingAxis{1, 1, 1, 1, 0, {}});
  for (int i = 0; i < problem.window.size(); ++i) {
    PoolingAxis& axis = geometry.axes[missing + i];
    axis = {problem.x.dim(i + 2), problem.y.dim(i + 2), problem.window[i],
            problem.stride[i],    problem.pad[i],       {}};
    for (int tensor = 0; tensor < MappingOperands::kCount; ++tensor) {
      if (!strides[tensor].empty()) axis.strides[tensor] = strides[tensor][i + 2];
    }
  }
  return geometry;
}

StridedIndex<kPoolingOffsets> index_of(const Pooling& problem) {
  const Tensor& result = problem.direction == Direction::kForward ? problem.y : problem.dx;
  OperandStrides<kPoolingOffsets> strides;
  std::ranges::copy(strides_of(problem), strides.begin());
  if (problem.is_affine) strides[kPoolingChannel] = problem.factor().strides();
  for (int axis = 2; axis < result.rank(); ++axis) {
    for (int tensor = 0; tensor < MappingOperands::kCount; ++tensor) {
      if (!strides[tensor].empty()) strides[tensor][axis] = 0;
    }
    // A coordinate is an offset with stride 1 along its own axis alone.
    Dims& coordinate = strides[kPoolingOffsets - result.rank() + axis];
    coordinate = Dims::filled(result.rank(), 0);
    coordinate[axis] = 1;
  }
  return strided_index<kPoolingOffsets>(result.dims(), strides, result.strides());
}

Launcher prepare(const Pooling& problem, int /*variant*/, Gpu& gpu) {
  const bool forward = problem.direction == Direction::kForward;
  const Kernel kernel = gpu.load(KernelSpec("cuda/ops/pooling/general_pooling.cu",
                                            forward ? "pooling_forward" : "pooling_backward")
                                     .with("ELEMENT", problem.x.type())
                                     .with("MODE", static_cast<int>(problem.mode)));
  return [kernel, index = index_of(problem), geometry = geometry_of(problem),
          accumulates = problem.accumulates](const Arguments& arguments) {
    kernel.launch(walk_shape(index), arguments.stream, window_operands(arguments, accumulates),
                  index, geometry, affine_operands(arguments));
  };
}

}  // namespace

const Engine& general_pooling() {
  static const GpuEngine<Pooling> kEngine({0, "general_pooling", Tier::kGeneral},
                                          offer_always<Pooling>, prepare);
  return kEngine;
}

}  // namespace glassdnn::cuda::pooling
