#include "cuda/ops/convolution/common/residue_classes.h"

#include "base/math.h"
#include "cuda/ops/convolution/common/window_axis.h"

namespace glassdnn::cuda::convolution {

std::vector<ResidueClass> residue_classes(const Convolution& problem, int axis) {
  const WindowAxis window = WindowAxis::of(problem, axis);
  std::vector<ResidueClass> classes(window.walks.value);
  for (int residue = 0; ResidueClass & each : classes) {
    const Walk walk = window.walk(residue);
    each.count =
        static_cast<int>(ceil_div(problem.x.dim(axis + 2) - residue, problem.stride[axis]));
    each.residue = residue++;
    each.taps = static_cast<int>(walk.taps.value);
    if (each.taps == 0) continue;
    each.first_source = walk.origin + (each.taps - 1) * window.tap_step;
    each.source_step = -window.tap_step;
    each.first_tap = walk.first_tap + (each.taps - 1) * window.filter_step;
    each.tap_step = -window.filter_step;
  }
  return classes;
}

}  // namespace glassdnn::cuda::convolution
