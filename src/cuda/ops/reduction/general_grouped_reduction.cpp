#include "base/math.h"
#include "cuda/engines.h"
#include "cuda/ops/reduction/parameters.h"
#include "cuda/walk/strided_walk.h"
#include "problem/arithmetic.h"

namespace glassdnn::cuda::reduction {
namespace {

int run_of(const Tensor& x) {
  const int run = kFullAlignment / size_of(x.type());
  const bool is_aligned =
      x.alignment() == kFullAlignment && x.stride(1) == 1 && (x.dim(1) | x.stride(0)) % run == 0;
  return is_aligned ? run : 1;
}

// A warp across the columns, or down to one 32-byte sector of each row if that fills more SMs.
int lanes_of(const GroupedReduction& problem, int run, const DeviceDescription& device) {
  const int64_t runs = problem.x.dim(1) / run;
  const int sector = 32 / (run * size_of(problem.x.type()));
  int lanes = 32;
  while (lanes >= 2 * runs || (lanes > sector && problem.y.dim(0) * ceil_div(runs, lanes) <
                                                     2 * int64_t{device.multiprocessors})) {
    lanes /= 2;
  }
  return lanes;
}

Launcher prepare(const GroupedReduction& problem, int /*variant*/, Gpu& gpu) {
  const Tensor &x = problem.x, &y = problem.y;
  const int run = run_of(x);
  const int runs = static_cast<int>(x.dim(1) / run);
  const int lanes = lanes_of(problem, run, gpu.description());
  const Kernel kernel =
      gpu.load(KernelSpec("cuda/ops/reduction/general_grouped_reduction.cu", "reduce_groups")
                   .with("ELEMENT", x.type())
                   .with("RESULT_ELEMENT", y.type())
                   .with("OPERATION", static_cast<int64_t>(problem.operation))
                   .with("INDICES", false)
                   .with("PROPAGATES_NAN", true)
                   .with("RUN", run));
  const GroupedRows p{
      .rows = static_cast<int>(x.dim(0)),
      .runs = runs,
      .offsets = static_cast<int>(std::min<int64_t>(problem.offsets.dim(0), INT32_MAX)),
      .lanes = lanes,
      .tiles = static_cast<int>(ceil_div(runs, lanes)),
      .x_row_stride = x.stride(0),
      .x_column_stride = x.stride(1),
      .y_row_stride = y.stride(0),
      .y_column_stride = y.stride(1),
      .offset_stride = problem.offsets.stride(0),
      .of_nothing = problem.of_nothing()};
  const LaunchShape shape{.grid = {y.dim(0) * p.tiles, 1, 1}, .threads = kGroupThreads};
  return [kernel, shape, p](const Arguments& arguments) {
    const auto& data = arguments.operands;
    kernel.launch(shape, arguments.stream, p, data[GroupedReduction::kX],
                  data[GroupedReduction::kY], data[GroupedReduction::kOffsets]);
  };
}

}  // namespace

const Engine& general_grouped_reduction() {
  static const GpuEngine<GroupedReduction> kEngine({0, "general_grouped_reduction", Tier::kGeneral},
                                                   offer_always<GroupedReduction>, prepare);
  return kEngine;
}

}  // namespace glassdnn::cuda::reduction
