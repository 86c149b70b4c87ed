// Flash attention on mma.sync, with every option. A variant's number is its slabs per warp, less 1.

#include <algorithm>
#include <optional>

#include "base/math.h"
#include "cuda/engines.h"
#include "cuda/ops/attention/common/coarse_rows.h"
#include "cuda/ops/attention/common/row_terms.h"
#include "cuda/ops/attention/common/spoiled_rows.h"
#include "cuda/ops/attention/sm80/mma_tiling.h"

namespace glassdnn::cuda::attention {
namespace {

using enum MmaKernel;

std::vector<MmaKernel> kernels_of(const Attention& problem, int slabs) {
  if (!problem.is_backward()) return {kForward};
  const bool together =
      problem.k.dim(1) == problem.v.dim(1) &&
      AttentionTiling{kKeyAndValueGradients, 4, slabs, 16}.fits_registers(problem);
  auto kernels = together ? std::vector{kQueryGradient, kKeyAndValueGradients}
                          : std::vector{kQueryGradient, kKeyGradient, kValueGradient};
  if (problem.dbias.present()) kernels.push_back(kBiasGradient);
  return kernels;
}

int64_t blocks_of(const Attention& problem, const AttentionTiling& tiling) {
  if (tiling.kernel == kBiasGradient) {
    const BiasGradientShape shape = bias_gradient_shape(problem, tiling.rows(), tiling.step);
    return int64_t{shape.samples} * shape.heads * shape.rows * shape.columns;
  }
  const bool holds_queries = tiling.kernel == kForward || tiling.kernel == kQueryGradient;
  const Tensor& held = holds_queries                     ? problem.q
                       : tiling.kernel == kValueGradient ? problem.v
                                                         : problem.k;
  return held.dim(0) * held.dim(1) * ceil_div(held.dim(2), tiling.rows());
}

// Two slabs halve a GEMM's shared-memory traffic, if their accumulators fit in registers.
bool takes_two_slabs(const Attention& problem, const DeviceDescription& device) {
  const AttentionTiling wide{problem.is_backward() ? kKeyAndValueGradients : kForward, 4, 2, 16};
  return wide.fits_registers(problem) &&
         wide.shared_bytes(problem) <= device.shared_bytes_per_block && !problem.dbias.present();
}

Offer offer(const Attention& problem, const DeviceDescription& device) {
  if (std::string reason = why_unsupported_by_mma(problem, device); !reason.empty()) {
    return {{}, std::move(reason)};
  }
  const size_t workspace = problem.is_backward() ? RowTermsStep::workspace_bytes(problem) : 0;
  const Variant narrow{0, workspace, true};
  const Variant wide{1, workspace, true};
  if (!takes_two_slabs(problem, device)) return {{narrow}, {}};
  const bool fills_gpu =
      blocks_of(problem, {kForward, 4, 2}) >= 4 * int64_t{device.multiprocessors};
  const bool wastes_rows =
      8 * round_up(problem.queries(), 128) > 9 * round_up(problem.queries(), 64);
  return {fills_gpu && !wastes_rows ? std::vector{wide, narrow} : std::vector{narrow, wide}, {}};
}

Launcher prepare_forward(const Attention& problem, const AttentionTiling& tiling, Gpu& gpu) {
  const Kernel kernel = gpu.load(tiling.spec(problem).with("PACKS_HEADS", false));
  const LaunchShape shape = tiling.shape(problem, blocks_of(problem, tiling));
  const ForwardWork work{Divisor::of(ceil_div(problem.queries(), tiling.rows())),
                         Divisor::of(problem.heads()),
                         Divisor::of(1),
                         Divisor::of(1),
                         nullptr,
                         nullptr};
  return
      [=, spoiled_rows = SpoiledRowsStep(problem, tiling.rows(), gpu)](const Arguments& arguments) {
        const AttentionParameters parameters = parameters_of(problem, arguments);
        kernel.launch(shape, arguments.stream, parameters, work);
        spoiled_rows.launch(parameters, arguments);
      };
}

Launcher prepare(const Attention& problem, int variant, Gpu& gpu) {
  const int slabs = variant + 1;
  const auto tiling_of = [&](MmaKernel kernel) {
    return AttentionTiling{.kernel = kernel, .slabs = slabs}.fitted(problem, gpu.description());
  };
  if (!problem.is_backward()) return prepare_forward(problem, tiling_of(kForward), gpu);

  struct Launch {
    Kernel kernel;
    LaunchShape shape;
    std::optional<BiasGradientShape> bias;
  };
  std::vector<Launch> launches;
  int least_rows = INT_MAX;
  for (const MmaKernel kernel : kernels_of(problem, slabs)) {
    const AttentionTiling tiling = tiling_of(kernel);
    least_rows = std::min(least_rows, tiling.rows());
    launches.push_back(
        {gpu.load(tiling.spec(problem)), tiling.shape(problem, blocks_of(problem, tiling)), {}});
    if (kernel != kBiasGradient) continue;
    launches.back().bias = bias_gradient_shape(problem, tiling.rows(), tiling.step);
  }
  return [=, row_terms = RowTermsStep(problem, gpu),
          spoiled_rows = SpoiledRowsStep(problem, least_rows, gpu),
          coarse_rows = CoarseRowsStep(problem, gpu)](const Arguments& arguments) {
    const AttentionParameters parameters = parameters_of(problem, arguments);
    row_terms.launch(parameters, arguments);
    for (const auto& [kernel, shape, bias] : launches) {
      if (bias) {
        kernel.launch(shape, arguments.stream, parameters, arguments.workspace, *bias);
      } else {
        kernel.launch(shape, arguments.stream, parameters, arguments.workspace);
      }
    }
    spoiled_rows.launch(parameters, arguments);
    coarse_rows.launch(parameters, arguments);
  };
}

}  // namespace

const Engine& mma_attention() {
  static const GpuEngine<Attention> kEngine({2, "mma_attention", Tier::kMma}, offer, prepare);
  return kEngine;
}

}  // namespace glassdnn::cuda::attention
