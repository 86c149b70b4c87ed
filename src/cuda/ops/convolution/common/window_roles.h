// The host's side of window_axis.h, for engines whose kernels serve every pass in its terms.
#pragma once

#include <algorithm>
#include <optional>

#include "base/math.h"
#include "cuda/gemm/common/split_k_reduction.h"
#include "cuda/gemm/prologue/prologue.h"
#include "plan/slabs.h"

namespace glassdnn::cuda::convolution {

struct WindowRoles {
  bool backward;
  const Tensor& source;
  const Tensor& pixels;
  int64_t channels;  // The source's, per group.
  int64_t columns;   // The pixels' channels, per group.
  int64_t phases = 1;
  int64_t positions;  // Of the longest phase, over the whole batch.

  explicit WindowRoles(const Convolution& problem)
      : backward(problem.pass == Convolution::Pass::kDataGradient),
        source(backward ? problem.y : problem.x),
        pixels(backward ? problem.x : problem.y),
        channels(source.dim(1) / problem.groups()),
        columns(pixels.dim(1) / problem.groups()),
        positions(pixels.dim(0)) {
    for (int axis = 0; axis < problem.spatial_rank(); ++axis) {
      const int64_t spacing = backward ? problem.stride[axis] : 1;
      phases *= std::min(spacing, pixels.dim(axis + 2));
      positions *= ceil_div(pixels.dim(axis + 2), spacing);
    }
  }
};

// The workspace of a filter gradient with `splits` splits of K.
inline size_t partial_bytes(const Convolution& problem, int64_t splits) {
  return splits > 1 ? SplitKReduction::workspace_bytes(problem.type(), problem.w, splits) : 0;
}

// The most workspace that an engine may ask for. Selection divides what then passes 1 GiB.
inline size_t workspace_allowance(const Convolution& problem) {
  return std::max<size_t>(kLeastWorkspaceLimit,
                          problem.x.span_bytes() + problem.w.span_bytes() + problem.y.span_bytes());
}

// Launches `kernel` on `fixed` and a run's pointers, and then adds up the splits if there are any.
template <class Parameters>
Launcher window_launcher(const Convolution& problem, const Epilogue& epilogue, Kernel kernel,
                         const LaunchShape& shape, const Parameters& fixed, int64_t splits,
                         Gpu& gpu) {
  std::optional<SplitKReduction> reduction;
  if (splits > 1) reduction.emplace(epilogue, splits, gpu);
  const bool backward = problem.pass == Convolution::Pass::kDataGradient;
  const Prologue prologue = prologue_of(problem);
  return [=](const Arguments& arguments) {
    Parameters parameters = fixed;
    parameters.source = arguments.operands[backward ? Convolution::kY : Convolution::kX];
    parameters.pixels = arguments.operands[backward ? Convolution::kX : Convolution::kY];
    parameters.filter = arguments.operands[Convolution::kW];
    parameters.partial_sums = arguments.workspace;
    if constexpr (requires { parameters.prologue; }) parameters.prologue = prologue.bind(arguments);
    parameters.epilogue = epilogue.bind(arguments);
    kernel.launch(shape, arguments.stream, parameters);
    if (reduction) reduction->launch(arguments);
  };
}

}  // namespace glassdnn::cuda::convolution
