#include "cuda/ops/convolution/common/resum_filter.h"

#include <algorithm>

#include "base/math.h"

namespace glassdnn::cuda::convolution {
namespace {

template <class Number>
void copy(const Dims& dims, Number* to) {
  std::ranges::transform(dims, to, [](int64_t value) { return static_cast<Number>(value); });
}

}  // namespace

PixelSum pixel_sum_of(const Convolution& problem) {
  const Convolution full = problem.with_spatial_rank(3);
  PixelSum sum{};
  copy(full.x.strides(), sum.x_strides);
  copy(full.y.strides(), sum.dy_strides);
  copy(full.x.dims(), sum.x_extents);
  copy(full.y.dims(), sum.dy_extents);
  copy(full.w.spatial_dims(), sum.taps);
  copy(full.pad, sum.pad);
  copy(full.dilation, sum.dilation);
  sum.group_filters = static_cast<int>(full.w.dim(0) / full.groups());
  sum.group_channels = static_cast<int>(full.w.dim(1));
  sum.flips = full.flips;
  return sum;
}

PixelSum with_addresses(PixelSum sum, const Arguments& arguments) {
  sum.x = arguments.operands[Convolution::kX];
  sum.dy = arguments.operands[Convolution::kY];
  return sum;
}

Launcher with_resummed_nans(const Convolution& problem, Launcher launcher, Gpu& gpu) {
  const Kernel kernel =
      gpu.load(KernelSpec("cuda/ops/convolution/common/resum_filter.cu", "resum_filter")
                   .with("ELEMENT", problem.type())
                   .with("RESULT", problem.w.type()));
  ResummedFilter fixed{.elements = problem.w.elements()};
  copy(problem.with_spatial_rank(3).w.strides(), fixed.strides);
  const LaunchShape shape{{ceil_div(fixed.elements, kResumElements), 1, 1}, kResumThreads};
  return [=, launcher = std::move(launcher), sum = pixel_sum_of(problem)](const Arguments& run) {
    launcher(run);
    ResummedFilter w = fixed;
    w.data = run.operands[Convolution::kW];
    w.alpha = static_cast<float>(run.scalars[Convolution::kAlpha]);
    kernel.launch(shape, run.stream, with_addresses(sum, run), w);
  };
}

}  // namespace glassdnn::cuda::convolution
