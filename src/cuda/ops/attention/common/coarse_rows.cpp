#include "cuda/ops/attention/common/coarse_rows.h"

#include "base/math.h"

namespace glassdnn::cuda::attention {
namespace {

// One wave of blocks, since a second would start only after the whole backward pass.
CoarseTeams teams_of(const Attention& problem, const DeviceDescription& device) {
  const auto [samples, heads] = problem.team();
  const int64_t teams = problem.batch() / samples * (problem.heads() / heads);
  return {Divisor::of(samples), Divisor::of(heads), Divisor::of(problem.heads() / heads),
          static_cast<int>(ceil_div(teams, device.multiprocessors))};
}

}  // namespace

CoarseRowsStep::CoarseRowsStep(const Attention& problem, Gpu& gpu)
    : kernel_(gpu.load(
          attention_kernel("cuda/ops/attention/common/coarse_rows.cu", "coarse_rows", problem)
              .with("DBIAS", problem.dbias.present() ? problem.dbias.type() : problem.type()))),
      teams_(teams_of(problem, gpu.description())),
      shape_{.grid = {ceil_div(problem.batch() / teams_.samples.value * teams_.per_sample.value,
                               teams_.per_block),
                      1, 1},
             .threads = kCoarseThreads} {}

void CoarseRowsStep::launch(const AttentionParameters& parameters,
                            const Arguments& arguments) const {
  kernel_.launch(shape_, arguments.stream, parameters, teams_);
}

}  // namespace glassdnn::cuda::attention
