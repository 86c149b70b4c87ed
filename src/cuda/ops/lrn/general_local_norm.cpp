// The engines general_lrn and general_lcn.

#include <cmath>

#include "cuda/engines.h"
#include "cuda/ops/lrn/local_norm.h"
#include "cuda/walk/strided_walk.h"
#include "problem/local_norm.h"

namespace glassdnn::cuda::lrn {
namespace {

using Op = NormOperands;

// The window lies along `axes` axes from `first_axis` on.
Launcher prepare_norm(const LocalNorm& problem, int first_axis, int axes, const Tensor& means,
                      const Tensor& dmeans, Gpu& gpu) {
  const bool forward = problem.direction == Direction::kForward;
  const bool staged = !forward && axes > 1;
  const Tensor& result = forward ? problem.y : problem.dx;
  OperandStrides<kNormOffsets> strides{
      problem.x.strides(), result.strides(), problem.dy.strides(),
      means.strides(),     dmeans.strides(), result.dense_like(result.dims()).strides()};

  const auto extent = static_cast<double>(problem.window);
  NormWindow window{
      .behind = static_cast<int>(problem.behind()),
      .ahead = static_cast<int>(problem.ahead()),
      .constants = {problem.bias, problem.strength / std::pow(extent, axes), problem.power}};
  for (int i = 0; i < axes; ++i) {
    const int axis = first_axis + i;
    window.axes[i].extent = result.dim(axis);
    for (int tensor = 0; tensor < Op::kCount; ++tensor) {
      if (!strides[tensor].empty()) window.axes[i].strides[tensor] = strides[tensor][axis];
    }
    // A coordinate is an offset with stride 1 along its own axis alone.
    strides[Op::kCount + i] = Dims::filled(result.rank(), 0);
    strides[Op::kCount + i][axis] = 1;
  }
  const auto index = strided_index<kNormOffsets>(result.dims(), strides, result.strides());

  const KernelSpec spec = KernelSpec("cuda/ops/lrn/general_local_norm.cu", "local_norm")
                              .with("ELEMENT", problem.x.type())
                              .with("FORWARD", forward)
                              .with("AXES", axes)
                              .with("MEANS", means.present())
                              .with("STAGED", staged);
  const Kernel kernel = gpu.load(spec);
  const Kernel shares = staged ? gpu.load(spec.sibling("local_norm_shares")) : Kernel();
  return [=, accumulates = problem.accumulates,
          has_dmeans = dmeans.present()](const Arguments& arguments) {
    const auto& data = arguments.operands;
    const Op op{{data[Lcn::kX], data[forward ? Lcn::kY : Lcn::kDx], data[Lcn::kDy],
                 data[Lcn::kMeans], has_dmeans ? data[Lcn::kDmeans] : nullptr, arguments.workspace},
                blend_of<Mapping>(arguments, accumulates)};
    if (staged) shares.launch(walk_shape(index), arguments.stream, op, index, window);
    kernel.launch(walk_shape(index), arguments.stream, op, index, window);
  };
}

Launcher prepare_lrn(const Lrn& problem, int /*variant*/, Gpu& gpu) {
  return prepare_norm(problem, 1, 1, {}, {}, gpu);
}

Offer offer_lcn(const Lcn& problem, const DeviceDescription& /*device*/) {
  if (problem.direction == Direction::kForward) return Offer::only();
  return Offer::only(problem.x.elements() * size_of(compute_type_of(problem.x.type())));
}

Launcher prepare_lcn(const Lcn& problem, int /*variant*/, Gpu& gpu) {
  return prepare_norm(problem, 2, problem.x.rank() - 2, problem.means, problem.dmeans, gpu);
}

}  // namespace

const Engine& general_lrn() {
  static const GpuEngine<Lrn> kEngine({0, "general_lrn", Tier::kGeneral}, offer_always<Lrn>,
                                      prepare_lrn);
  return kEngine;
}

const Engine& general_lcn() {
  static const GpuEngine<Lcn> kEngine({0, "general_lcn", Tier::kGeneral}, offer_lcn, prepare_lcn);
  return kEngine;
}

}  // namespace glassdnn::cuda::lrn
