// These kinds have random cases, and are tested as steps of graphs in tests/api.

#include <algorithm>

#include "tests/support/rules.h"

namespace glassdnn::tests {
namespace {

// Some groups are empty, and offsets go a little out of range. Long products stay near 1.
void shape(const GroupedReduction& problem, const Draft& draft) {
  if (draft.operand == GroupedReduction::kOffsets) {
    for (double& value : draft.values) value = draft.integer(-1, problem.x.dim(0) + 1);
    std::ranges::sort(draft.values);
  } else if (problem.of_nothing() == 1) {
    for (double& value : draft.values) value = 1 + draft.integer(-1, 1) / 128;
  }
}

double allowed(const GroupedReduction& problem, const Output& output) {
  return output.usual(problem.x.dim(0), 1);
}

// Pages and lengths go a little out of range. Ragged entries have any part of their room.
void shape(const IndexedCopy& problem, const Draft& draft) {
  const int64_t room = problem.x.elements() / problem.x.dim(0);
  for (int64_t entry = 0; double& value : draft.values) {
    if (draft.operand == IndexedCopy::kTable) value = draft.integer(-1, problem.x.dim(0));
    if (draft.operand == IndexedCopy::kLengths) value = draft.integer(0, problem.y.dim(2) + 1);
    if (draft.operand != IndexedCopy::kOffsets) continue;
    const bool may_shorten = problem.mode == IndexedCopy::Mode::kUnpack && entry > 0;
    const int64_t units = room / problem.multiplier;
    value = static_cast<double>(entry++ * units) - (may_shorten ? draft.integer(0, units) : 0);
  }
}

double allowed_for_copy(const IndexedCopy& /*problem*/, const Output& /*output*/) { return 0; }

double allowed(const Resample& problem, const Output& output) {
  return output.index == Resample::kIndices ? 0 : output.usual(problem.window.extent.product(), 1);
}

}  // namespace

Rules<GroupedReduction> rules(const GroupedReduction& /*problem*/) { return {allowed, shape}; }
Rules<IndexedCopy> rules(const IndexedCopy& /*problem*/) { return {allowed_for_copy, shape}; }
Rules<Resample> rules(const Resample& /*problem*/) { return {allowed}; }

}  // namespace glassdnn::tests
