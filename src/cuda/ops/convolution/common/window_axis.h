// Shared by host and device code.
//
// In every pass, a filter slides over one tensor, the source: y in the data gradient, otherwise x.
// The other of x and y holds the pixels. Along each axis, position p and tap t pair up
//   pixel  first + p * spacing,
//   source origin + p * step + t * tap_step, which counts as zero outside the source, and
//   filter first_tap + t * filter_step.
// A strided data gradient has one such mapping for each stride phase, the pixel's coordinate modulo
// the stride, so that it visits only the taps that reach the pixel. Other passes have a single
// phase.
#pragma once

#include "cuda/device/divisor.h"

#ifndef __CUDACC__
namespace glassdnn {
struct Convolution;
}
#endif

namespace glassdnn::cuda::convolution {

struct StridePhase {
  int first;
  int origin;
  int first_tap;
  Divisor taps;  // There may be none.
};

struct WindowAxis {
  int source_extent;
  Divisor pixel_extent;
  Divisor spacing;
  Divisor phases;     // The spacing, or fewer if there are not that many pixels.
  Divisor positions;  // Of the longest phase.
  int step;
  int tap_step;
  int filter_step;

  // With a spacing of 1, the only phase. Otherwise the padding, the filter's first tap after any
  // flip, and the most taps that a phase has.
  StridePhase base;
  // Phases that start at this tap or later have one tap fewer.
  int short_from;
  Divisor short_taps;
  // The greatest common divisor of stride and dilation, and the stride divided by it.
  Divisor common;
  Divisor period;
  // Of dilation / common, modulo the period.
  unsigned inverse;

  // The taps of pixel `first` solve tap * dilation = first + padding, modulo the stride. They are
  // computed, since a table would limit the stride.
  GLASSDNN_SHARED StridePhase phase(int first) const {
    if (spacing.value == 1) return base;
    int reach = first + base.origin;
    if (common.divmod(reach) != 0) return {first, 0, 0, {}};
    int tap = period.divmod(reach);
    if (inverse != 1) tap = static_cast<int>(1ULL * tap * inverse % period.value);
    const Divisor taps = tap < short_from ? base.taps : short_taps;
    if (taps.value == 0) return {first, 0, 0, {}};
    return {first, reach - period.quotient(tap * -tap_step),
            base.first_tap + (filter_step < 0 ? -tap : tap), taps};
  }

#ifndef __CUDACC__
  static WindowAxis of(const Convolution& problem, int axis);
#endif
};

}  // namespace glassdnn::cuda::convolution
