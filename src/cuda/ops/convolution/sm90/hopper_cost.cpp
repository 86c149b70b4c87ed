#include "cuda/ops/convolution/sm90/hopper_cost.h"

#include <algorithm>

#include "cuda/gemm/common/cost.h"
#include "cuda/ops/convolution/sm90/hopper_common.h"

namespace glassdnn::cuda::convolution::hopper {
namespace {

// Fitted to the times of every variant on about 130 layers on an H100 SXM.
struct Costs : WgmmaCosts {
  double cycles_per_step;
  double cycles_per_line;
  double cycles_per_stored_accumulator;
};
constexpr Costs kPixelCosts{{3.0, 1870}, 105, 2.74, 0.041};
constexpr Costs kFilterCosts{{2.4, 1560}, 57, 2.0, 0.027};
constexpr double kStraddlingFactor = 1.6;  // For lines that straddle two L2 lines.
constexpr double kClusterSumFactor = 3.3;
constexpr double kFlopsPerMicrosecond = 9.2e8;

double real(int64_t count) { return static_cast<double>(count); }

double dram_bytes(const Convolution& problem) {
  double x_elements = real(problem.x.elements());
  if (problem.pass != Convolution::Pass::kDataGradient) {  // A stride may skip some of x.
    const int64_t pixels = problem.y.elements() / problem.y.dim(1);
    x_elements = std::min(x_elements, real(pixels) * real(problem.taps() * problem.x.dim(1)));
  }
  return (x_elements + real(problem.w.elements() + problem.y.elements())) * size_of(problem.type());
}

}  // namespace

double predict_microseconds(const Convolution& problem, const Workload& work) {
  const bool is_filter = problem.pass == Convolution::Pass::kFilterGradient;
  const Costs& costs = is_filter ? kFilterCosts : kPixelCosts;
  const Tensor& source = source_of(problem);
  const bool straddles = !is_filter && source.dim(1) > line_elements(problem.type()) &&
                         source.dim(1) % line_elements(problem.type()) != 0;
  return cuda::predict_microseconds(
      {.tiles = real(work.tiles),
       .steps = real(work.steps),
       .step_multiply_adds = real(work.tile_accumulators * work.step_k),
       .step_overhead_cycles = costs.cycles_per_step,
       .step_load_cycles =
           real(work.step_lines) * costs.cycles_per_line * (straddles ? kStraddlingFactor : 1),
       .store_cycles = real(work.tile_accumulators) * costs.cycles_per_stored_accumulator *
                       (work.adds_across_cluster ? kClusterSumFactor : 1),
       .is_ping_pong = !is_filter,
       .stores = real(work.stores),
       .dram_bytes = dram_bytes(problem),
       .split_k_bytes = work.partial_bytes},
      costs);
}

double memory_to_math_ratio(const Convolution& problem) {
  return dram_bytes(problem) / WgmmaWork::kDramBytesPerMicrosecond /
         (problem.flops() / kFlopsPerMicrosecond);
}

}  // namespace glassdnn::cuda::convolution::hopper
