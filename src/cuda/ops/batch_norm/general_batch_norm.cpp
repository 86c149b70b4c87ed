// Variant 0 gives each channel to one block. Variant 1 splits them, if that fills the GPU better.

#include <cmath>

#include "cuda/engines.h"
#include "cuda/ops/batch_norm/channel.h"
#include "cuda/walk/strided_walk.h"

namespace glassdnn::cuda::batch_norm {
namespace {

using Index = GroupedIndex<BatchNormOperands::kCount>;
using Pass = BatchNorm::Pass;

Index index_of(const BatchNorm& problem) {
  const Tensor parameters = problem.parameters();
  return grouped_index<BatchNormOperands::kCount>(
      problem.x.dims(), parameters.dims(),
      {problem.x.strides(), problem.y.strides(), problem.z.strides(), problem.dy.strides(),
       problem.dx.strides(), problem.dz.strides(), parameters.strides()});
}

// Every block merges the partial sums of all splits, which must stay cheap next to its own work.
int64_t splits_of(const Index& index, const DeviceDescription& device) {
  constexpr int64_t kBlocksPerSm = 8, kLeastPerThread = 32;
  const int64_t members = index.members.count;
  return std::max<int64_t>(
      1, std::min({kBlocksPerSm * device.multiprocessors / walk_shape(index).grid[0],
                   members * index.lanes / (kLeastPerThread * kWalkThreads),
                   static_cast<int64_t>(std::sqrt(members / 16))}));
}

Offer offer(const BatchNorm& problem, const DeviceDescription& device) {
  const Index index = index_of(problem);
  const int64_t splits = splits_of(index, device);
  if (splits == 1) return Offer::only();
  const size_t shares = problem.pass == Pass::kInference ? 0 : splits * index.groups.count;
  return {{{1, shares * kBatchNormShareBytes}, {0, 0}}, {}};
}

Launcher prepare(const BatchNorm& problem, int variant, Gpu& gpu) {
  const bool recomputes = problem.pass == Pass::kBackward && problem.recomputes_statistics;
  const bool shares_sums = variant == 1 && problem.pass != Pass::kInference;
  const KernelSpec spec = batch_norm_kernel("general_batch_norm", problem)
                              .with("RECOMPUTES", recomputes)
                              .with("SPLIT", shares_sums);
  std::vector<Kernel> kernels;
  if (shares_sums && (problem.pass == Pass::kTraining || recomputes)) {
    kernels.push_back(gpu.load(spec.sibling("leave_moments")));
  }
  if (shares_sums && problem.pass == Pass::kBackward) {
    kernels.push_back(gpu.load(spec.sibling("leave_sums")));
  }
  kernels.push_back(gpu.load(spec));
  const Index index = index_of(problem);
  LaunchShape shape = walk_shape(index);
  if (variant == 1) shape.grid[1] = splits_of(index, gpu.description());
  return [=, accumulates = problem.accumulates](const Arguments& arguments) {
    const BatchNormOperands operands = batch_norm_operands(arguments, accumulates);
    for (const Kernel& kernel : kernels) {
      kernel.launch(shape, arguments.stream, operands, index, arguments.workspace);
    }
  };
}

}  // namespace

const Engine& general_batch_norm() {
  static const GpuEngine<BatchNorm> kEngine({0, "general_batch_norm", Tier::kGeneral}, offer,
                                            prepare);
  return kEngine;
}

}  // namespace glassdnn::cuda::batch_norm
