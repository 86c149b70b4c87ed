#include "cuda/ops/norm/row_layout.h"

#include <numeric>

#include "cuda/walk/strided_walk.h"

namespace glassdnn::cuda::norm {
namespace {

using enum Norm::Operand;
using Index = GroupedIndex<kOperandCount>;
using Tensors = std::array<Tensor, kOperandCount>;

constexpr std::array kStreams{kX, kY, kDy, kDx};
constexpr std::array kParameters{kScale, kBias};

// Leaves room for the numbers that lie past the last row or block.
constexpr int64_t kMostRows = int64_t{1} << 30;
constexpr int64_t kMostStrideBytes = UINT32_MAX;
// With fewer, the partial sums would be larger than the tensors.
constexpr int64_t kLeastFusedRows = 4;

int64_t stride_of(const StridedIndex<kOperandCount>& box, int axis, int operand) {
  return axis < box.rank ? box.strides[axis][operand] : 0;
}

bool all_present(const Tensors& tensors, const auto& operands, auto predicate) {
  return std::ranges::all_of(
      operands, [&](int operand) { return !tensors[operand].present() || predicate(operand); });
}

// The most elements that the operand's alignment and strides let one access move.
int64_t aligned_elements(const Index& index, int operand, const Tensor& tensor) {
  return std::gcd(
      tensor.alignment() / size_of(tensor.type()),
      std::gcd(stride_of(index.groups, 0, operand), stride_of(index.groups, 1, operand)));
}

int lanes_of(const Index& index, const Tensors& tensors, bool has_spans) {
  int64_t lanes = std::gcd(kFullAlignment, index.members.extents[0]);
  for (const int operand : kStreams) {
    if (!tensors[operand].present()) continue;
    lanes = std::min(lanes, aligned_elements(index, operand, tensors[operand]));
  }
  for (const int operand : kParameters) {
    if (has_spans || !tensors[operand].present()) continue;
    // A vector's parameters may take two full accesses.
    const int64_t aligned = aligned_elements(index, operand, tensors[operand]);
    if (aligned * size_of(tensors[operand].type()) < kFullAlignment) {
      lanes = std::min(lanes, aligned);
    }
  }
  return static_cast<int>(lanes);
}

std::string why_unsupported_as_rows(const Norm& problem, const Index& index,
                                    const Tensors& tensors) {
  const auto& members = index.members;
  if (problem.compute_type() != DataType::kFloat32) return "a tensor is fp64";
  if (!problem.is_forward() && !problem.inverse_deviation.present()) {
    return "the statistics were not saved";
  }
  const auto is_fp32 = [&](int operand) { return tensors[operand].type() == DataType::kFloat32; };
  if (!all_present(tensors, std::array{kMean, kInverseDeviation}, is_fp32)) {
    return "the statistics are not fp32";
  }
  const auto is_contiguous = [&](int operand) {
    return stride_of(members, 0, operand) == 1 &&
           (members.rank == 1 || members.strides[1][operand] == members.extents[0]);
  };
  if (members.rank > 2 || !all_present(tensors, kStreams, is_contiguous)) {
    return "a group's elements are not contiguous";
  }
  if (index.groups.rank > 2) return "the groups lie along more than two strides";
  if (index.groups.count > kMostRows || members.count > kMostRows) return "it is too large";
  return {};
}

}  // namespace

RowLayout::RowLayout(const Norm& problem) {
  const Tensors given = problem.tensors();
  OperandStrides<kOperandCount> strides;
  std::ranges::transform(given, strides.begin(), &Tensor::strides);
  const Index index = grouped_index<kOperandCount>(problem.x.dims(), problem.groups, strides);
  why_unsupported = why_unsupported_as_rows(problem, index, given);
  if (!why_unsupported.empty()) return;

  const auto& members = index.members;
  const auto parameters_step_by = [&](int64_t stride) {
    return all_present(given, kParameters,
                       [&](int operand) { return members.strides[0][operand] == stride; });
  };
  if (members.rank > 1 || !parameters_step_by(1)) span = members.extents[0];
  if (span > 0 && !parameters_step_by(0)) why_unsupported = "the scale or the bias has gaps";

  length = members.count;
  lanes = lanes_of(index, given, span > 0);
  if (index.groups.rank > 0) rows = index.groups.extents[0];
  samples = index.groups.count / rows;
  for (int operand = 0; operand < kOperandCount; ++operand) {
    const int64_t size = size_of(given[operand].type());
    const int64_t row_stride = size * stride_of(index.groups, 0, operand);
    const int64_t inner_stride = size * stride_of(members, span > 0 ? 1 : 0, operand);
    if (std::max(row_stride, inner_stride) > kMostStrideBytes)
      why_unsupported = "a stride is too large";
    tensors[operand] = {nullptr, static_cast<uint64_t>(size * stride_of(index.groups, 1, operand)),
                        static_cast<unsigned>(row_stride), static_cast<unsigned>(inner_stride)};
  }

  const auto is_sum_of_columns = [&](int operand) {
    return tensors[operand].row_stride == 0 && tensors[operand].inner_stride != 0;
  };
  if (span == 0 && (samples == 1 || rows >= kLeastFusedRows) &&
      all_present(given, std::array{kScaleGradient, kBiasGradient}, is_sum_of_columns)) {
    fused_gradients = int{problem.scale_gradient.present()} + int{problem.bias_gradient.present()};
  }
}

}  // namespace glassdnn::cuda::norm
