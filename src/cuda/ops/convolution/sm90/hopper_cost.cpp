#include "cuda/ops/convolution/sm90/hopper_cost.h"

#include <algorithm>
#include <cmath>

#include "cuda/ops/convolution/sm90/hopper_common.h"

namespace glassdnn::cuda::hopper {
namespace {

// Fitted to the times of every variant on about 130 layers on an H100 SXM. Only the order of the
// predictions matters, so they need not be refitted for another clock.
struct Rates {
  double launch_microseconds;
  double cycles_per_microsecond;
  double cycles_per_step;
  double cycles_per_line;
  double cycles_per_stored_sum;
};
constexpr Rates kPixelRates{3.0, 1870, 105, 2.74, 0.041};
constexpr Rates kFilterRates{2.4, 1560, 57, 2.0, 0.027};
constexpr double kStraddlingFactor = 1.6;  // For lines that lie in two of L2's.
constexpr double kClusterSumFactor = 3.3;
constexpr double kSplitSumMicroseconds = 2.15;
constexpr double kPartialBytesPerMicrosecond = 3.0e6;

constexpr double kProductsPerCycle = 2048;
constexpr double kMemoryBytesPerMicrosecond = 3.0e6;
constexpr double kFlopsPerMicrosecond = 9.2e8;

double real(int64_t count) { return static_cast<double>(count); }

// Two limits overlap imperfectly: this is a little over the larger, and most so when they are
// equal.
double overlapped(double first, double second) {
  return std::sqrt(std::hypot(first * first, second * second));
}

double memory_microseconds(const Convolution& problem) {
  double x_elements = real(problem.x.elements());
  if (problem.pass != Convolution::Pass::kDataGradient) {  // A stride may skip some of x.
    const int64_t pixels = problem.y.elements() / problem.y.dim(1);
    x_elements = std::min(x_elements, real(pixels) * real(problem.taps() * problem.x.dim(1)));
  }
  return (x_elements + real(problem.w.elements() + problem.y.elements())) *
         size_of(problem.type()) / kMemoryBytesPerMicrosecond;
}

}  // namespace

double predict_microseconds(const Convolution& problem, const Workload& work) {
  const bool is_filter = problem.pass == Convolution::Pass::kFilterGradient;
  const Rates& rates = is_filter ? kFilterRates : kPixelRates;
  const Tensor& source = source_of(problem);
  const bool straddles = !is_filter && source.dim(1) > line_elements(problem.type()) &&
                         source.dim(1) % line_elements(problem.type()) != 0;
  const double step = overlapped(
      real(work.tile_sums * work.step_depth) / kProductsPerCycle + rates.cycles_per_step,
      real(work.step_lines) * rates.cycles_per_line * (straddles ? kStraddlingFactor : 1));
  const double multiplying = real(work.steps) * step;
  const double storing = real(work.tile_sums) * rates.cycles_per_stored_sum *
                         (work.adds_across_cluster ? kClusterSumFactor : 1);
  // Warpgroups that take turns hide every store but the last.
  const double cycles =
      is_filter ? real(work.tiles) * (multiplying + storing)
                : real(work.tiles) * std::max(multiplying, real(work.stores) * storing) + storing;
  const double summing = work.partial_bytes == 0
                             ? 0
                             : kSplitSumMicroseconds + static_cast<double>(work.partial_bytes) /
                                                           kPartialBytesPerMicrosecond;
  return rates.launch_microseconds + summing +
         overlapped(cycles / rates.cycles_per_microsecond, memory_microseconds(problem));
}

double memory_to_math_ratio(const Convolution& problem) {
  return memory_microseconds(problem) / (problem.flops() / kFlopsPerMicrosecond);
}

}  // namespace glassdnn::cuda::hopper
