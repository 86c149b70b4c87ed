#include "cuda/ops/convolution/common/window_axis.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "base/math.h"
#include "problem/convolution.h"

namespace glassdnn::cuda::convolution {
namespace {

// By the extended Euclidean algorithm. The two numbers are coprime.
int64_t modular_inverse(int64_t value, int64_t modulus) {
  int64_t remainder = modulus;
  int64_t factor = 0;
  int64_t next_factor = 1;
  while (value != 0) {
    factor = std::exchange(next_factor, factor - remainder / value * next_factor);
    remainder = std::exchange(value, remainder % value);
  }
  return factor > 0 ? factor : factor + modulus;
}

Divisor count_of(int64_t count) { return count == 0 ? Divisor{} : Divisor::of(count); }

}  // namespace

WindowAxis WindowAxis::of(const Convolution& problem, int axis) {
  const bool backward = problem.pass == Convolution::Pass::kDataGradient;
  const int taps = problem.w.dim(axis + 2);
  const int stride = problem.stride[axis];
  const int dilation = taps == 1 ? 1 : problem.dilation[axis];
  const int pad = problem.pad[axis];
  const int64_t pixels = (backward ? problem.x : problem.y).dim(axis + 2);
  const int64_t spacing = backward ? stride : 1;

  WindowAxis window{};
  window.source_extent = (backward ? problem.y : problem.x).dim(axis + 2);
  window.pixel_extent = Divisor::of(pixels);
  window.spacing = Divisor::of(spacing);
  window.phases = Divisor::of(std::min(spacing, pixels));
  window.positions = Divisor::of(ceil_div(pixels, spacing));
  if (!backward) {
    // A flip reverses the source's side, so that the filter is always read in order.
    window.step = stride;
    window.tap_step = problem.flips ? -dilation : dilation;
    window.filter_step = 1;
    window.base = {0, (problem.flips ? (taps - 1) * dilation : 0) - pad, 0, Divisor::of(taps)};
    return window;
  }
  const int common = std::gcd(stride, dilation);
  const int period = stride / common;
  window.step = 1;
  window.tap_step = -(dilation / common);
  window.filter_step = problem.flips ? -period : period;
  window.base = {0, pad, problem.flips ? taps - 1 : 0, Divisor::of(ceil_div(taps, period))};
  window.short_from = (taps - 1) % period + 1;
  window.short_taps = count_of(window.base.taps.value - 1);
  window.common = Divisor::of(common);
  window.period = Divisor::of(period);
  window.inverse = modular_inverse(dilation / common, period);
  return window;
}

}  // namespace glassdnn::cuda::convolution
