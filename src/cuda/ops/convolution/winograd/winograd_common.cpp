#include "cuda/ops/convolution/winograd/winograd_common.h"

#include <algorithm>

namespace glassdnn::cuda::convolution::winograd {

std::string why_unsupported(const Convolution& problem) {
  constexpr int64_t kMostIndex = 1 << 30;
  if (problem.type() != DataType::kFloat32 || problem.groups() != 1 ||
      problem.w.spatial_dims() != Dims{3, 3} || !problem.stride.all_equal(1) ||
      !problem.dilation.all_equal(1)) {
    return "it needs fp32, one group, and a 3x3 filter with stride and dilation 1";
  }
  if (std::max({problem.x.span(), problem.w.span(), problem.y.span(), problem.x.elements(),
                problem.y.elements()}) > kMostIndex) {
    return "it is too large for 32-bit indices";
  }
  // On an axis of one pixel, some taps have a gradient of exactly 0, which it would miss.
  if (std::ranges::min(problem.x.spatial_dims()) == 1) return "x is a single line";
  return {};
}

Offer offer_with(size_t workspace_bytes, const Convolution& problem,
                 const DeviceDescription& device) {
  Offer offer = Offer::only(workspace_bytes);
  offer.comes_first =
      problem.allows_tf32 && device.has_mma(problem.type()) && !device.tf32_outruns_fp32();
  return offer;
}

WinogradTensor view_of(const Tensor& tensor) {
  WinogradTensor view{};
  for (int axis = 0; axis < 4; ++axis) {
    view.extents[axis] = static_cast<int>(tensor.dim(axis));
    view.strides[axis] = static_cast<int>(tensor.stride(axis));
  }
  return view;
}

int aligned_pair(const Tensor& tensor, int left) {
  const int64_t odd = tensor.stride(0) | tensor.stride(1) | tensor.stride(2) | tensor.dim(3);
  return tensor.stride(3) == 1 && odd % 2 == 0 && tensor.alignment() >= 8 ? left & 1 : -1;
}

}  // namespace glassdnn::cuda::convolution::winograd
