#include "cuda/ops/convolution/common/operand_binder.h"

#include <algorithm>
#include <cstddef>

namespace glassdnn::cuda::convolution {
namespace {

Images images_of(const Tensor& tensor) {
  const auto dim = [&](int axis) { return static_cast<int>(tensor.dim(axis)); };
  const auto stride = [&](int axis) { return static_cast<int>(tensor.stride(axis)); };
  return {nullptr, tensor.stride(0), tensor.stride(2), stride(1), stride(3), stride(4),
          dim(0),  dim(1),           dim(2),           dim(3),    dim(4)};
}

FilterStrides filter_of(const Convolution& problem) {
  const auto stride = [&](int axis) {
    return static_cast<int>(problem.w.stride(axis) * (axis >= 2 && problem.flips ? -1 : 1));
  };
  const int target_axis = problem.pass == Convolution::Pass::kDataGradient ? 1 : 0;
  const int64_t group_stride = problem.w.dim(0) / problem.groups() * problem.w.stride(0);
  return {nullptr,
          static_cast<int>(group_stride),
          stride(target_axis),
          stride(1 - target_axis),
          stride(2),
          stride(3),
          stride(4)};
}

}  // namespace

bool channels_are_inner(const Tensor& tensor) {
  const auto is_closer = [&](int64_t stride) { return stride != 0 && stride < tensor.stride(1); };
  return tensor.dim(1) > 1 && std::ranges::none_of(tensor.strides().from(2), is_closer);
}

bool OperandBinder::can_address(const Convolution& problem) {
  constexpr int64_t kMostElements = 1 << 30, kMostReach = 1 << 20;
  const auto is_near = [](const Dims& values) { return std::ranges::max(values) < kMostReach; };
  const auto is_small = [](const Tensor& tensor) {
    return std::max(tensor.span(), tensor.elements()) < kMostElements;
  };
  return is_small(problem.x) && is_small(problem.w) && is_small(problem.y) &&
         is_near(problem.pad) && is_near(problem.stride) && is_near(problem.dilation);
}

OperandBinder::OperandBinder(const Convolution& problem)
    : is_data_gradient_(problem.pass == Convolution::Pass::kDataGradient) {
  const auto pad = [&](int axis) { return static_cast<int>(problem.pad[axis]); };
  shapes_ = {.source = images_of(is_data_gradient_ ? problem.y : problem.x),
             .target = images_of(is_data_gradient_ ? problem.x : problem.y),
             .filter = filter_of(problem),
             .pad_planes = pad(0),
             .pad_rows = pad(1),
             .pad_columns = pad(2),
             .flips = problem.flips};
  for (int axis = 2; problem.flips && axis < problem.w.rank(); ++axis) {
    first_tap_bytes_ +=
        (problem.w.dim(axis) - 1) * problem.w.stride(axis) * size_of(problem.w.type());
  }
}

ConvolutionOperands OperandBinder::bind(const Arguments& arguments) const {
  ConvolutionOperands operands = shapes_;
  operands.source.data = arguments.operands[is_data_gradient_ ? Convolution::kY : Convolution::kX];
  operands.target.data = arguments.operands[Convolution::kY];
  operands.filter.data =
      static_cast<std::byte*>(arguments.operands[Convolution::kW]) + first_tap_bytes_;
  return operands;
}

}  // namespace glassdnn::cuda::convolution
