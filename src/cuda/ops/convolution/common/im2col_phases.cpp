#include "cuda/ops/convolution/common/im2col_phases.h"

#include "base/math.h"
#include "cuda/ops/convolution/common/window_axis.h"

namespace glassdnn::cuda::convolution {

std::vector<Im2colPhase> im2col_phases(const Convolution& problem, int axis) {
  const WindowAxis window = WindowAxis::of(problem, axis);
  std::vector<Im2colPhase> phases(window.phases.value);
  for (int first_pixel = 0; Im2colPhase & each : phases) {
    const StridePhase phase = window.phase(first_pixel);
    each.count =
        static_cast<int>(ceil_div(problem.x.dim(axis + 2) - first_pixel, problem.stride[axis]));
    each.first_pixel = first_pixel++;
    each.taps = static_cast<int>(phase.taps.value);
    if (each.taps == 0) continue;
    each.first_source = phase.origin + (each.taps - 1) * window.tap_step;
    each.source_step = -window.tap_step;
    each.first_tap = phase.first_tap + (each.taps - 1) * window.filter_step;
    each.tap_step = -window.filter_step;
  }
  return phases;
}

}  // namespace glassdnn::cuda::convolution
