// What the host sides of the Hopper engines share.
#pragma once

#include <optional>

#include "cuda/gemm/sm90/hopper_gemm.h"
#include "cuda/ops/convolution/common/window_roles.h"
#include "cuda/ops/convolution/sm90/hopper_groups.h"
#include "cuda/runtime/tensor_mapping.h"

namespace glassdnn::cuda::convolution::hopper {

// A filter gradient's split-K count: as many splits as run in one wave, if each of `tiles` tiles
// takes `cluster` blocks per split.
int64_t count_splits(int64_t tiles, int64_t steps, int cluster, const DeviceDescription& device);

// How many accumulators fit one warpgroup's registers in a forward pass or a data gradient. An
// epilogue's terms need registers too, and so do TF32 fragments.
int64_t most_warpgroup_accumulators(const Convolution& problem, int rows);

// A result that L2 cannot hold is written 3% faster if it leaves L2 first.
bool streams_result(const Convolution& problem, const DeviceDescription& device);

// Why TMA and wgmma cannot serve this problem, or empty if they can. The second also checks what
// the channels-last kernels need.
std::string why_unsupported_in_any_layout(const Convolution& problem,
                                          const DeviceDescription& device);
std::string why_unsupported(const Convolution& problem, const DeviceDescription& device);

// The same for the prologue and the totals, in the problem's own rank.
std::string why_unsupported_fusion(const Convolution& problem);

// Whether a tensor's pixels are runs of channels, in multiples of 16 bytes. They may have gaps.
bool has_aligned_pixels(const Tensor& tensor);
// Such a tensor's extents, innermost first, and its strides after the first.
Dims innermost_first(const Tensor& tensor);
Dims outer_strides(const Tensor& tensor);

HopperGroups groups_of(const Convolution& problem);
Convolution with_two_or_three_axes(const Convolution& problem);

// A view with the first two axes swapped.
Tensor transposed(const Tensor& filter);
// Whether w is dense with the channels that are summed over innermost, and then the taps. For a
// data gradient, that is the transposed filter in channels-last order.
bool filter_is_k_major(const Convolution& problem);
// For hopper_filter.cuh.
TensorMapping filter_mapping(const Convolution& problem);

// The operands of a kernel that multiplies a left operand by pixels of a source.
Convolution::Operand left_operand(const Convolution& problem);
const Tensor& source_of(const Convolution& problem);

// A launcher for kernels of the form (left map, source map, partials, shape, epilogue), and then
// what each of `more` makes of the kernel and a run's arguments.
template <class Shape, class... More>
Launcher make_launcher(const Convolution& problem, const Epilogue& epilogue, Gpu& gpu,
                       const KernelSpec& spec, const LaunchShape& launch, const TensorMapping& left,
                       const TensorMapping& source, const Shape& shape, int64_t splits,
                       const More&... more) {
  std::optional<SplitKReduction> reduction;
  if (splits > 1) reduction.emplace(epilogue, splits, gpu);
  const std::array indices{left_operand(problem), problem.first_factor()};
  return [=, kernel = gpu.load(spec)](const Arguments& run) {
    kernel.launch(launch, run.stream, left.at(run.operands[indices[0]]),
                  source.at(run.operands[indices[1]]), reduction ? run.workspace : nullptr, shape,
                  epilogue.bind(run), more(kernel, run)...);
    if (reduction) reduction->launch(run);
  };
}

}  // namespace glassdnn::cuda::convolution::hopper
