// These two kinds have random cases, and are tested as steps of graphs in tests/api.

#include "tests/support/rules.h"

namespace glassdnn::tests {
namespace {

// Pages and lengths go a little out of range. Ragged entries have any part of their room.
void shape(const IndexedCopy& problem, const Draft& draft) {
  const int64_t room = problem.x.elements() / problem.x.dim(0);
  for (int64_t entry = 0; double& value : draft.values) {
    if (draft.operand == IndexedCopy::kTable) value = draft.integer(-1, problem.x.dim(0));
    if (draft.operand == IndexedCopy::kLengths) value = draft.integer(0, problem.y.dim(2) + 1);
    if (draft.operand != IndexedCopy::kOffsets) continue;
    const bool may_shorten = problem.mode == IndexedCopy::Mode::kUnpack && entry > 0;
    value = static_cast<double>(entry++ * room) - (may_shorten ? draft.integer(0, room) : 0);
  }
}

double allowed_for_copy(const IndexedCopy& /*problem*/, const Output& /*output*/) { return 0; }

double allowed(const Resample& problem, const Output& output) {
  return output.index == Resample::kIndices ? 0 : output.usual(problem.window.extent.product(), 1);
}

}  // namespace

Rules<IndexedCopy> rules(const IndexedCopy& /*problem*/) { return {allowed_for_copy, shape}; }
Rules<Resample> rules(const Resample& /*problem*/) { return {allowed}; }

}  // namespace glassdnn::tests
