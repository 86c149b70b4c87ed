#include "cuda/ops/convolution/sm90/hopper_common.h"

#include <algorithm>

#include "cuda/gemm/common/matrix_extents.h"

namespace glassdnn::cuda::convolution::hopper {

namespace {

// The filter with the result's channels on axis 0, and the source's on axis 1.
Tensor k_major(const Convolution& problem) {
  return problem.pass == Convolution::Pass::kDataGradient ? transposed(problem.w) : problem.w;
}

bool is_made_of_lines(const Tensor& tensor) {
  return tensor.is_channels_last() && has_aligned_pixels(tensor);
}

}  // namespace

Tensor transposed(const Tensor& filter) { return filter.transposed(0, 1); }

bool has_aligned_pixels(const Tensor& tensor) {
  constexpr int64_t kMaxStrideBytes = int64_t{1} << 40;
  for (int axis = 0; axis < tensor.rank(); ++axis) {
    const int64_t bytes = tensor.stride(axis) * size_of(tensor.type());
    if (axis == 1 || tensor.dim(axis) == 1) continue;
    if (bytes == 0 || bytes % kFullAlignment != 0 || bytes >= kMaxStrideBytes) return false;
  }
  return tensor.stride(1) == 1 && tensor.alignment() >= kFullAlignment &&
         tensor.dim(1) * size_of(tensor.type()) % kFullAlignment == 0;
}

std::string why_unsupported_in_any_layout(const Convolution& problem,
                                          const DeviceDescription& device) {
  constexpr int64_t kMaxElements = int64_t{1} << 38;  // TMA's strides have 40 bits.
  if (std::string reason = why_unsupported_by_wgmma(problem.type(), problem.allows_tf32, device);
      !reason.empty())
    return reason;
  const WindowRoles roles(problem);
  if (problem.groups() != 1 &&
      (roles.columns % kLineElements != 0 || roles.channels % line_elements(problem.type()) != 0)) {
    return format("groups of {} and {} channels are not whole tiles", roles.channels,
                  roles.columns);
  }
  for (const Tensor* tensor : {&problem.x, &problem.w, &problem.y}) {
    if (tensor->elements() >= kMaxElements) return format("{} is too large", to_string(*tensor));
  }
  const auto pixels = [](const Tensor& tensor) { return tensor.elements() / tensor.dim(1); };
  return why_unsupported_extents({pixels(problem.x), pixels(problem.y), problem.x.dim(1),
                                  problem.y.dim(1), roles.channels * problem.taps(),
                                  pixels(problem.w)});
}

std::string why_unsupported(const Convolution& problem, const DeviceDescription& device) {
  if (std::string reason = why_unsupported_in_any_layout(problem, device); !reason.empty())
    return reason;
  if (problem.type() == DataType::kFloat32 && problem.pass == Convolution::Pass::kFilterGradient) {
    return "it has no filter gradient in TF32";
  }
  for (const Tensor* tensor : problem.gemm_inputs()) {
    if (tensor == &source_of(problem) && has_aligned_pixels(*tensor)) continue;
    if (is_made_of_lines(*tensor) || (tensor == &problem.w && filter_is_k_major(problem))) continue;
    return format("{} is not channels-last with pixels aligned to 16 bytes", to_string(*tensor));
  }
  return {};
}

std::string why_unsupported_fusion(const Convolution& problem) {
  const bool has_prologue = !problem.prologue.empty(),
             has_totals = problem.has_totals(problem.result());
  if ((has_prologue || has_totals) && problem.pass == Convolution::Pass::kFilterGradient) {
    return "its filter gradient has no prologue and no totals";
  }
  if (has_prologue && !prologue_of(problem).fits_kernel())
    return "the prologue does not fit the kernel";
  if (has_totals && !Epilogue(problem).has_simple_totals())
    return "a total does not fit the kernel";
  return {};
}

bool filter_is_k_major(const Convolution& problem) { return is_made_of_lines(k_major(problem)); }

HopperGroups groups_of(const Convolution& problem) {
  const WindowRoles roles(problem);
  return {Divisor::of(roles.columns), static_cast<int>(roles.channels), roles.backward};
}

Convolution with_two_or_three_axes(const Convolution& problem) {
  return problem.with_spatial_rank(std::max(problem.spatial_rank(), 2));
}

int64_t count_splits(int64_t tiles, int64_t steps, int cluster, const DeviceDescription& device) {
  constexpr int64_t kLeastSteps = 2;
  const int64_t parts = std::min(device.multiprocessors / tiles, steps / kLeastSteps);
  return std::max<int64_t>(1, parts / cluster);
}

int64_t most_warpgroup_accumulators(const Convolution& problem, int rows) {
  const Tensor& result = problem.result();
  const bool rounds_in_place = is_half(result.type()) && result.is_channels_last();
  const bool holds_filter = problem.type() == DataType::kFloat32 && !filter_is_k_major(problem);
  const bool has_terms =
      problem.addend.present() || !problem.expression.empty() || !problem.prologue.empty();
  // Terms that are not loaded in 16-byte vectors take more registers, and more addresses.
  if (has_terms && result.stride(1) == 1 && !has_aligned_pixels(result)) return int64_t{64} * 128;
  const bool is_strided =
      problem.pass == Convolution::Pass::kDataGradient && !problem.stride.all_equal(1);
  if (problem.has_totals(result)) {
    const Epilogue epilogue(problem);
    if (!rounds_in_place || !epilogue.is_channelwise()) {
      // Each 64 rows of staged sums have eight channels' terms and running totals. A small tile
      // leaves more registers to load terms ahead, which only a long K makes up for.
      const double terms = epilogue.registers_of_inputs(true);
      const bool is_deep = problem.taps() > 1 && !is_strided && terms <= 1;
      const int columns = terms == 0 || (is_deep && terms < 1) ? 256 : is_deep ? 192 : 128;
      return rows > 64 ? 0 : int64_t{64} * columns;
    }
  }
  const bool is_plain = !problem.has_epilogue() && (result.is_channels_last() || !is_strided);
  return holds_filter || has_terms || !(rounds_in_place || is_plain) ? 128 * 128 : 128 * 192;
}

bool streams_result(const Convolution& problem, const DeviceDescription& device) {
  return problem.result().stride(1) == 1 && problem.result().span_bytes() > device.l2_bytes;
}

Dims innermost_first(const Tensor& tensor) {
  Dims extents{tensor.dim(1)};
  for (int axis = tensor.rank() - 1; axis >= 2; --axis) extents.push_back(tensor.dim(axis));
  extents.push_back(tensor.dim(0));
  return extents;
}

Dims outer_strides(const Tensor& tensor) {
  Dims strides;
  // An axis of extent 1 has no stride, but a tensor map needs one.
  const auto add = [&](int axis) {
    strides.push_back(tensor.dim(axis) == 1 ? kFullAlignment : tensor.stride(axis));
  };
  for (int axis = tensor.rank() - 1; axis >= 2; --axis) add(axis);
  add(0);
  return strides;
}

TensorMapping filter_mapping(const Convolution& problem) {
  const bool is_along = filter_is_k_major(problem);
  const Tensor filter = is_along ? k_major(problem) : problem.w;
  const int line = line_elements(problem.type());
  return TensorMapping::tiled({filter.dim(1), problem.taps(), filter.dim(0)},
                              {line, 1, is_along ? kLineElements : line}, problem.type());
}

Convolution::Operand left_operand(const Convolution& problem) {
  return problem.pass == Convolution::Pass::kFilterGradient ? Convolution::kY : Convolution::kW;
}

const Tensor& source_of(const Convolution& problem) {
  return problem.tensor(problem.first_factor());
}

}  // namespace glassdnn::cuda::convolution::hopper
