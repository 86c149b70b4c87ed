#include "cuda/ops/convolution/sm90/hopper_cost.h"

#include <algorithm>

#include "cuda/ops/convolution/sm90/hopper_common.h"

namespace glassdnn::cuda::convolution::hopper {
namespace {

constexpr double kStraddlingFactor = 1.6;  // For lines that straddle two L2 lines.
constexpr double kClusterSumFactor = 3.3;
constexpr double kFlopsPerDramByte = 307;  // At both peak rates.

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

Variant variant_of(int number, const Convolution& problem, const Workload& work,
                   const DeviceDescription& device) {
  const bool is_filter = problem.pass == Convolution::Pass::kFilterGradient;
  const Tensor& source = source_of(problem);
  const bool straddles = !is_filter && source.dim(1) > line_elements(problem.type()) &&
                         source.dim(1) % line_elements(problem.type()) != 0;
  const GemmWork gemm{
      .family = is_filter ? GemmFamily::kWgmmaFilter : GemmFamily::kWgmmaIm2col,
      .is_ping_pong = !is_filter,
      .tiles = work.tiles,
      .steps = real(work.steps),
      .multiply_adds = real(work.tile_accumulators * work.step_k),
      .lines = real(work.step_lines) * (straddles ? kStraddlingFactor : 1),
      .extra_cycles =
          problem.prologue.empty() ? 0 : real(work.prologue_lines) * kPrologueCyclesPerLine,
      .results = real(work.tile_accumulators) * (work.adds_across_cluster ? kClusterSumFactor : 1),
      .stores = real(work.stores),
      .dram_bytes = dram_bytes(problem),
      .split_k_bytes = real(static_cast<int64_t>(work.partial_bytes))};
  return {number, work.partial_bytes, /*uses_tensor_cores=*/true,
          predict_microseconds(gemm, device), gemm};
}

double memory_to_math_ratio(const Convolution& problem) {
  return dram_bytes(problem) * kFlopsPerDramByte / problem.flops();
}

}  // namespace glassdnn::cuda::convolution::hopper
