#include "problem/matmul.h"

#include <algorithm>

#include "cpu/contraction.h"
#include "cpu/fusion.h"
#include "cpu/operations.h"

namespace glassdnn::cpu {
namespace {

using enum Matmul::Operand;

// Every loop lists its moves in the order a, b, c.
static_assert(kA == 0 && kB == 1 && kC == 2);
constexpr Loop::Move kStays{};

// The product at `batch`, over the first `depth` terms of its sums.
Contraction lower(const Matmul& problem, const Index& batch, int64_t depth) {
  const Loop::Move down{problem.row_axis(), 1};
  const Loop::Move across{problem.column_axis(), 1};
  Contraction nest{.left = kA,
                   .right = kB,
                   .result = kC,
                   .rows = {{problem.rows(), {{down, kStays, down}}}},
                   .columns = {{problem.columns(), {{kStays, across, across}}}},
                   .depth = {{depth, {{across, down, kStays}}}}};
  nest.origins[kC] = batch;
  for (int axis = 0; axis < problem.row_axis(); ++axis) {
    nest.origins[kA][axis] = batch[axis] / (problem.c.dim(axis) / problem.a.dim(axis));
    nest.origins[kB][axis] = batch[axis] / (problem.c.dim(axis) / problem.b.dim(axis));
  }
  return nest;
}

}  // namespace

void run(const Matmul& problem, const Arguments& arguments) {
  const auto& operands = arguments.operands;
  const FusedFactor a(problem, {problem.a, operands[kA]}, arguments);
  const View b(problem.b, operands[kB]);
  const View c(problem.c, operands[kC]);
  FusedOutput output(problem, c, arguments);

  const Dims& dims = problem.c.dims();
  Box{{dims.begin(), dims.begin() + problem.row_axis()}}.for_each([&](const Index& batch) {
    const auto limit = [&](const Tensor& limits, Matmul::Operand operand, int64_t extent) {
      if (!limits.present()) return extent;
      return std::clamp<int64_t>(static_cast<int64_t>(View(limits, operands[operand])[batch]), 0,
                                 extent);
    };
    const int64_t rows = limit(problem.row_limits, kRowLimits, problem.rows());
    const int64_t columns = limit(problem.column_limits, kColumnLimits, problem.columns());
    const int64_t depth = limit(problem.k_limits, kKLimits, problem.size_k());
    contract(lower(problem, batch, depth), a.view(), b, [&](const Index& at, double sum) {
      const bool is_inside = at[problem.row_axis()] < rows && at[problem.column_axis()] < columns;
      double value = arguments.scalars[Matmul::kAlpha] * (is_inside ? sum : problem.padding);
      if (problem.accumulates) value += arguments.scalars[Matmul::kBeta] * c[at];
      output.store(at, value);
    });
  });
  output.add_up_totals();
}

}  // namespace glassdnn::cpu
