#include "base/math.h"
#include "cuda/engines.h"
#include "cuda/ops/reduction/parameters.h"
#include "cuda/walk/strided_walk.h"
#include "problem/arithmetic.h"

namespace glassdnn::cuda::reduction {
namespace {

int vector_size_of(const Tensor& x) {
  const int vector_size = kFullAlignment / size_of(x.type());
  const bool is_aligned = x.alignment() == kFullAlignment && x.stride(1) == 1 &&
                          (x.dim(1) | x.stride(0)) % vector_size == 0;
  return is_aligned ? vector_size : 1;
}

// A warp across the columns, or down to one 32-byte sector of each row if that fills more SMs.
int lanes_of(const GroupedReduction& problem, int vector_size, const DeviceDescription& device) {
  const int64_t vectors = problem.x.dim(1) / vector_size;
  const int sector = 32 / (vector_size * size_of(problem.x.type()));
  int lanes = 32;
  while (lanes >= 2 * vectors || (lanes > sector && problem.y.dim(0) * ceil_div(vectors, lanes) <
                                                        2 * int64_t{device.multiprocessors})) {
    lanes /= 2;
  }
  return lanes;
}

Launcher prepare(const GroupedReduction& problem, int /*variant*/, Gpu& gpu) {
  const Tensor &x = problem.x, &y = problem.y;
  const int vector_size = vector_size_of(x);
  const int vectors = static_cast<int>(x.dim(1) / vector_size);
  const int lanes = lanes_of(problem, vector_size, gpu.description());
  const Kernel kernel =
      gpu.load(KernelSpec("cuda/ops/reduction/general_grouped_reduction.cu", "reduce_groups")
                   .with("ELEMENT", x.type())
                   .with("RESULT_ELEMENT", y.type())
                   .with("OPERATION", static_cast<int64_t>(problem.operation))
                   .with("INDICES", false)
                   .with("PROPAGATES_NAN", true)
                   .with("VECTOR", vector_size));
  const GroupedRows p{
      .rows = static_cast<int>(x.dim(0)),
      .vectors = vectors,
      .offsets = static_cast<int>(std::min<int64_t>(problem.offsets.dim(0), INT32_MAX)),
      .lanes = lanes,
      .tiles = static_cast<int>(ceil_div(vectors, lanes)),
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
