// A problem's operands and their data.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "runner/operands.h"

namespace glassdnn::bench {

// Values that repeat. The host thus knows every element of an input without holding it.
class Pattern {
 public:
  // The values are rounded to `type`.
  Pattern(DataType type, std::vector<double> period);

  double operator[](int64_t offset) const {
    return values_[static_cast<uint64_t>(offset) % values_.size()];
  }
  // One period, in the tensor's type.
  const std::vector<std::byte>& bytes() const { return bytes_; }

 private:
  std::vector<double> values_;
  std::vector<std::byte> bytes_;
};

struct Operand : Use {
  std::shared_ptr<const Pattern> pattern;  // What it holds before the call, if it is read.

  // By an offset in elements_of(tensor).
  double element(int64_t offset) const {
    if (!is_bits(tensor)) return (*pattern)[offset];
    return static_cast<int>((*pattern)[offset / kByteBits]) >> offset % kByteBits & 1;
  }
};

struct Inputs {
  explicit Inputs(const Problem& problem);

  const Operand& operand(int index) const;
  // What any implementation must read and write.
  int64_t bytes_moved() const;

  Problem problem;
  runner::Scalars scalars;
  std::vector<Operand> operands;
};

// The forward problem whose results replace their patterns, where inputs must agree.
std::optional<Problem> forward_of(const Problem& problem);

}  // namespace glassdnn::bench
