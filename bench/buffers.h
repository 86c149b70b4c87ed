// A problem's operands on the device, and the check of its outputs.
#pragma once

#include "machine.h"
#include "reference.h"

namespace glassdnn::bench {

// Memory that one problem after another uses. It only grows.
class Arena {
 public:
  explicit Arena(Machine& machine) : machine_(machine) {}
  // Earlier pointers and contents are lost.
  char* reserve(size_t bytes);

 private:
  Machine& machine_;
  support::DeviceMemory memory_;
};

struct Verdict {
  double error = 0;  // The largest of the outputs' sampled errors, relative and by norm.
  Bits checksum = 0;
  std::string fault;
};

// Several sets of the operands, with equal inputs, so that calls in turn miss the cache. Checks
// look at set 0.
class Buffers {
 public:
  Buffers(Machine& machine, Arena& arena, const Inputs& inputs, size_t workspace_bytes);

  int sets() const { return sets_; }
  Arguments arguments(int set) const;

  // Gives set 0's outputs their first contents, which are NaN unless they are also read.
  void reset_outputs();
  void poison_workspace(size_t bytes);
  // Compares the samples with float64, and all elements with the first result that was right.
  Verdict check(const std::vector<Samples>& expected);
  Bits checksum();

 private:
  char* data(int set, int operand) const { return base_ + set * set_bytes_ + offsets_[operand]; }
  void fill(const Operand& operand);
  // The baseline is kept as one more set.
  OutputSummary summarize(const Operand& operand, bool against_baseline);

  Machine& machine_;
  const Inputs& inputs_;
  int sets_;
  std::array<size_t, std::tuple_size_v<decltype(Arguments::operands)>> offsets_{};
  size_t set_bytes_ = 0;
  char* base_ = nullptr;
  char* workspace_ = nullptr;
  bool has_baseline_ = false;
};

}  // namespace glassdnn::bench
