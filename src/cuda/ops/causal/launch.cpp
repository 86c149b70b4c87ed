#include "cuda/ops/causal/launch.h"

#include <algorithm>
#include <bit>

#include "base/math.h"

namespace glassdnn::cuda::causal {
namespace {

using enum CausalConvolution::Operand;

int64_t partial_length(const CausalConvolution& problem) {
  const int64_t projection_taps = CausalConvolution::kProjections * problem.projection_taps();
  return problem.channels() * (problem.taps() + 1 + projection_taps);
}

Operands operands_of(const CausalConvolution& problem, const Arguments& arguments) {
  const auto& data = arguments.operands;
  Operands operands{.w = data[kW],
                    .bias = data[kBias],
                    .projection = data[kProjection],
                    .partials = arguments.workspace,
                    .partial_length = partial_length(problem),
                    .elements = problem.batch() * problem.channels() * problem.length(),
                    .batch = static_cast<int>(problem.batch()),
                    .channels = static_cast<int>(problem.channels()),
                    .length = static_cast<int>(problem.length())};
  const int rows = problem.is_gated() ? CausalConvolution::kProjections : 1;
  for (int row = 0; row < rows; ++row) {
    const int64_t bytes = row * problem.length() * size_of(problem.x.type());
    operands.inputs[row] = static_cast<char*>(data[kX]) + bytes;
    if (!problem.is_forward()) operands.outputs[row] = static_cast<char*>(data[kDx]) + bytes;
  }
  if (problem.is_forward()) {
    operands.outputs[0] = data[kY];
    operands.outputs[1] = data[kGated];
  } else {
    operands.inputs[rows] = data[kDy];
    operands.inputs[rows + 1] = data[kY];
  }
  return operands;
}

// A thread adds about eight rows, whose loads are in flight together. A block's columns fill a
// 32-byte sector at least.
int columns_per_block(int parts) {
  const auto rows = static_cast<int>(std::bit_ceil<uint64_t>(ceil_div(parts, 8)));
  return std::max(kSumThreads / rows, 8);
}

}  // namespace

KernelSpec kernel_of(const std::string& name, const CausalConvolution& problem, int vector) {
  return KernelSpec(format("cuda/ops/causal/{}.cu", name), name)
      .with("TYPE", problem.x.type())
      .with("VECTOR", vector)
      .with("TAPS", problem.taps())
      .with("PROJECTION_TAPS", problem.projection_taps())
      .with("BACKWARD", !problem.is_forward())
      .with("SILU", problem.silu)
      .with("CHANNELS_LAST", problem.is_channels_last());
}

size_t workspace_of(const CausalConvolution& problem, int parts) {
  if (problem.is_forward()) return 0;
  return parts * partial_length(problem) * size_of(compute_type_of(problem.x.type()));
}

Launcher launcher_of(const CausalConvolution& problem, int parts, Gpu& gpu,
                     std::function<void(const Operands&, void* stream)> main) {
  if (problem.is_forward()) {
    return [problem, main = std::move(main)](const Arguments& arguments) {
      main(operands_of(problem, arguments), arguments.stream);
    };
  }
  const Kernel sum = gpu.load(KernelSpec("cuda/ops/causal/sum_gradients.cu", "sum_gradients")
                                  .with("REAL", compute_type_of(problem.x.type())));
  const int columns = columns_per_block(parts);
  const int64_t blocks = std::min<int64_t>(ceil_div(partial_length(problem), columns), INT32_MAX);
  return [=, main = std::move(main)](const Arguments& arguments) {
    const Operands operands = operands_of(problem, arguments);
    const GradientSums sums{.dw = arguments.operands[kDw],
                            .dbias = arguments.operands[kDbias],
                            .dprojection = arguments.operands[kDprojection],
                            .dbias_start = problem.channels() * problem.taps(),
                            .dprojection_start = problem.channels() * (problem.taps() + 1),
                            .parts = parts,
                            .columns = columns};
    main(operands, arguments.stream);
    sum.launch({{blocks, 1, 1}, kSumThreads}, arguments.stream, operands, sums);
  };
}

}  // namespace glassdnn::cuda::causal
