#pragma once

#include "tests/support/guarded_memory.h"
#include "tests/support/sample.h"

namespace glassdnn::tests {

// A sample of a case in a device's memory, on which any number of candidates can be tried.
// Functions that give a string describe what is wrong, or give nothing.
class Trial {
 public:
  Trial(const Case& test, Numbers numbers, const runner::Handle& handle);

  // Restores the outputs, runs, and fetches them.
  void run(const Launcher& launcher, void* workspace);
  std::string check_outputs() const;
  // Runs again, and compares the bits with the last run's.
  std::string check_repeat(const Launcher& launcher, void* workspace);
  std::string check_inputs() const;

 private:
  struct Buffer {
    Use operand;
    GuardedMemory memory;
    Bytes initial;
    GuardedMemory::Snapshot fetched;
    Values expected;
    double tolerance;
  };

  std::vector<Buffer> inputs_, outputs_;
  bool tells_nan_from_infinity_;
  Arguments arguments_;
};

}  // namespace glassdnn::tests
