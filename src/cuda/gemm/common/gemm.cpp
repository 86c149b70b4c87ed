#include "cuda/gemm/common/gemm.h"

#include <algorithm>
#include <climits>

#include "cuda/gemm/common/matrix_extents.h"
#include "cuda/gemm/common/split_k_reduction.h"

namespace glassdnn::cuda {
namespace {

double bytes_in(const Tensor& tensor) {
  return static_cast<double>(std::min(tensor.elements(), tensor.span())) * size_of(tensor.type());
}

double bytes_of(const Matmul& problem) {
  double bytes = bytes_in(problem.a) + bytes_in(problem.b) +
                 bytes_in(problem.c) * (problem.accumulates ? 2 : 1);
  for (const Tensor& input : problem.inputs) bytes += bytes_in(input);
  for (const Tensor& output : problem.side_outputs) bytes += bytes_in(output);
  return bytes;
}

int cost_of(const Expression& expression) {
  int cost = 3;
  for (const Step& step : expression.steps()) {
    const Operator operation = step.operation;
    const bool is_function = (operation >= Operator::kSqrt && operation <= Operator::kGeluTanh) ||
                             operation >= Operator::kElu;
    cost += is_leaf(operation) ? 0 : is_function ? 12 : 1;
  }
  return cost;
}

}  // namespace

Gemm::Gemm(const Matmul& problem, bool swaps_operands)
    : type(problem.type()),
      k(problem.size_k()),
      limit_ids{Matmul::kRowLimits, Matmul::kColumnLimits, Matmul::kKLimits},
      order(Epilogue::natural_order(problem.c.rank())),
      most_splits(problem.has_limits() || problem.has_totals(problem.c)
                      ? 1
                      : SplitKReduction::most_splits(type, problem.c)),
      bytes(bytes_of(problem)),
      epilogue_cost(cost_of(problem.expression)),
      has_prologue(!problem.prologue.empty()),
      has_totals(problem.has_totals(problem.c)),
      has_pixel_terms(problem.accumulates) {
  const int row = problem.row_axis();
  const int column = problem.column_axis();
  const Tensor& a = problem.a;
  const Tensor& b = problem.b;
  operands = {{{Matmul::kA, a.alignment(), a.dim(row), a.stride(row), a.stride(column)},
               {Matmul::kB, b.alignment(), b.dim(column), b.stride(column), b.stride(row)}}};
  std::array tensors{&a, &b, &problem.row_limits, &problem.column_limits, &problem.k_limits};
  const Tensor& c = problem.c;
  const bool is_column_major =
      c.dim(row) > 1 && (c.dim(column) == 1 || c.stride(row) < c.stride(column));
  if (is_column_major != swaps_operands) {
    std::swap(operands[0], operands[1]);
    std::swap(tensors[kMOperand], tensors[kNOperand]);
    std::swap(tensors[kMLimits], tensors[kNLimits]);
    std::swap(limit_ids[0], limit_ids[1]);
    std::swap(order[row], order[column]);
  }

  const auto channel_axis = static_cast<int>(order[column]);
  for (const Tensor& input : problem.inputs) {
    has_pixel_terms |= input.elements() > input.dim(channel_axis);
  }

  Operand& m_operand = operands[kMOperand];
  for (int axis = row - 1; axis >= 0; --axis) {
    const int64_t extent = c.dim(axis);
    if (extent == 1) continue;
    const int64_t stride = tensors[kMOperand]->stride(axis);
    const bool extends_m =
        tensors[kMOperand]->dim(axis) == extent && (m() == 1 || stride == m() * m_operand.stride);
    if (batches == 1 && extends_m && tensors[kNOperand]->stride(axis) == 0 &&
        !problem.has_limits() && m() * extent <= INT_MAX) {
      if (m() == 1) m_operand.stride = stride;
      m_operand.extent *= extent;
      continue;
    }
    auto& along = batch.axes[batch.count++];
    along.extent = Divisor::of(extent);
    for (size_t i = 0; i < tensors.size(); ++i) {
      if (i < operands.size()) along.sharers[i] = Divisor::of(extent / tensors.at(i)->dim(axis));
      along.strides[i] = tensors.at(i)->present() ? tensors.at(i)->stride(axis) : 0;
    }
    batches *= extent;
  }
}

Gemm::Layout Gemm::layout_of(int which) const {
  const Operand& of = operands.at(which);
  const auto is_whole = [&](int64_t stride) { return stride % vector_elements() == 0; };
  const auto steps_by_vectors = [&](int64_t extent, int64_t stride) {
    return extent == 1 || (stride != 0 && is_whole(stride));
  };
  bool is_aligned = of.alignment >= kFullAlignment && is_whole(of.segment_stride);
  for (int axis = 0; axis < batch.count; ++axis)
    is_aligned &= is_whole(batch.axes[axis].strides[which]);
  if (!is_aligned) return Layout::kNone;
  if ((k == 1 || of.k_stride == 1) && steps_by_vectors(of.extent, of.stride))
    return Layout::kKMajor;
  if ((of.extent == 1 || of.stride == 1) && steps_by_vectors(k, of.k_stride))
    return Layout::kMnMajor;
  return Layout::kNone;
}

std::string Gemm::why_unsupported_layout() const {
  if (layout_of(kMOperand) == Layout::kNone || layout_of(kNOperand) == Layout::kNone) {
    return "an operand is not made of lines that are aligned to 16 bytes";
  }
  return why_unsupported_extents({batches * m(), n(), segments * k});
}

OperandMatrix Gemm::matrix_of(int which) const {
  const Operand& of = operands.at(which);
  return {nullptr, of.stride, of.k_stride, static_cast<int>(of.extent)};
}

BatchAxes<2> Gemm::operand_batches() const {
  BatchAxes<2> narrow{.count = batch.count, .axes = {}};
  for (int axis = 0; axis < batch.count; ++axis) {
    const auto& [extent, sharers, strides] = batch.axes[axis];
    narrow.axes[axis] = {extent, {sharers[0], sharers[1]}, {strides[0], strides[1]}};
  }
  return narrow;
}

size_t Gemm::workspace_bytes(int64_t splits) const {
  return splits == 1 ? 0 : splits * batches * m() * n() * size_of(sum_type_of(type));
}

}  // namespace glassdnn::cuda
