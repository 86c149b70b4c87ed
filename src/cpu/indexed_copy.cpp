#include "problem/indexed_copy.h"

#include <cstring>
#include <optional>

#include "cpu/elements.h"
#include "cpu/operations.h"

namespace glassdnn::cpu {
namespace {

// Where an element of the ragged tensor lies, if its entry reaches that far.
std::optional<int64_t> ragged_offset(const IndexedCopy& problem, const View& offsets, Index index) {
  const auto start = static_cast<int64_t>(offsets[{index[0]}]) * problem.multiplier;
  const auto end = static_cast<int64_t>(offsets[{index[0] + 1}]) * problem.multiplier;
  const int axis = problem.sequence_axis();
  if (start < 0 || index[axis] * problem.ragged().stride(axis) >= end - start) return std::nullopt;
  index[0] = 0;
  return start + View(problem.ragged(), nullptr).offset(index);
}

std::optional<int64_t> paged_offset(const IndexedCopy& problem, const View& table,
                                    const View& lengths, const Index& index) {
  const auto [entry, row] = std::div(index[2], problem.x.dim(2));
  if (index[2] >= static_cast<int64_t>(lengths[{index[0]}]) || entry >= problem.table.dim(2)) {
    return std::nullopt;
  }
  const auto page = static_cast<int64_t>(table[{index[0], 0, entry}]);
  if (page < 0 || page >= problem.x.dim(0)) return std::nullopt;
  return View(problem.x, nullptr).offset({page, index[1], row, index[3]});
}

}  // namespace

void run(const IndexedCopy& problem, const Arguments& arguments) {
  const auto& data = arguments.operands;
  const View x(problem.x, nullptr), y(problem.y, nullptr);
  const View offsets(problem.offsets, data[IndexedCopy::kOffsets]);
  const View table(problem.table, data[IndexedCopy::kTable]);
  const View lengths(problem.lengths, data[IndexedCopy::kLengths]);
  const int bytes = size_of(problem.x.type());
  const auto element = [&](int operand, int64_t offset) {
    return static_cast<std::byte*>(data[operand]) + offset * bytes;
  };
  for_each_element(problem.y.dims(), [&](const Index& index) {
    const std::optional<int64_t> found = problem.mode == IndexedCopy::Mode::kPages
                                             ? paged_offset(problem, table, lengths, index)
                                             : ragged_offset(problem, offsets, index);
    if (problem.mode == IndexedCopy::Mode::kPack) {
      if (!found) return;
      std::memcpy(element(IndexedCopy::kY, *found), element(IndexedCopy::kX, x.offset(index)),
                  bytes);
    } else if (found) {
      std::memcpy(element(IndexedCopy::kY, y.offset(index)), element(IndexedCopy::kX, *found),
                  bytes);
    } else {
      std::memset(element(IndexedCopy::kY, y.offset(index)), 0, bytes);
    }
  });
}

}  // namespace glassdnn::cpu
