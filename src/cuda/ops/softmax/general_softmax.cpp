#include "cuda/engines.h"
#include "cuda/ops/softmax/softmax.h"
#include "cuda/walk/strided_walk.h"

namespace glassdnn::cuda::softmax {
namespace {

Launcher prepare(const Softmax& problem, int /*variant*/, Gpu& gpu) {
  const Kernel kernel = gpu.load(softmax_kernel("general_softmax.cu", "softmax_strided", problem));
  const auto strides =
      problem.direction == Direction::kForward
          ? OperandStrides<3>{problem.y.strides(), problem.x.strides()}
          : OperandStrides<3>{problem.dx.strides(), problem.y.strides(), problem.dy.strides()};
  const auto index = grouped_index<3>(problem.x.dims(), softmax_groups(problem), strides);
  return [=](const Arguments& arguments) {
    kernel.launch(walk_shape(index), arguments.stream, softmax_operands(problem, arguments), index);
  };
}

}  // namespace

const Engine& general_softmax() {
  static const GpuEngine<Softmax> kEngine({0, "general_softmax", Tier::kGeneral},
                                          offer_always<Softmax>, prepare);
  return kEngine;
}

}  // namespace glassdnn::cuda::softmax
