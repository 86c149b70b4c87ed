// Runs a problem on any cuDNN library, through the public C API. The exception is glassdnn's
// lower-ranked candidates where the API cannot name them: those run from this program's own copy.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "runner/library.h"
#include "runner/operands.h"

namespace glassdnn::runner {

enum class Route : uint8_t {
  // What PyTorch calls: the backend API for convolution, and batch norm's Ex functions.
  kFramework,
  // The legacy convolution functions, and plain batch norm. Other problems have only these.
  kLegacy,
};

struct Prepared {
  size_t workspace_bytes = 0;
  // Reads the operands, workspace and stream of its Arguments; the scalars are the Runner's.
  // Batch norm's reserve space is the start of the workspace. Throws if the library fails.
  Launcher run;
};

// One way that the library offers to solve the problem.
struct Choice {
  struct Knob {
    cudnnBackendKnobType_t type;
    int64_t value;
    bool operator==(const Knob&) const = default;
  };

  // The backend's engine index or the legacy algorithm, and 0 where there is nothing to choose.
  int64_t engine = 0;
  std::vector<Knob> knobs;
  bool uses_tensor_cores = false;
  bool is_deterministic = true;
  // Builds the plan, which may compile kernels. Throws if the library declines after all.
  std::function<Prepared()> prepare;

  // The engine and the knobs' values, as in "3/17".
  std::string label() const;
};

// Errors carry the library's status. What the route cannot express is Status::kNotSupported.
class Runner {
 public:
  Runner(const Handle& handle, const Problem& problem, const Scalars& scalars,
         Route route = Route::kFramework);

  const Uses& operands() const { return operands_; }
  // Never empty. In the order of the heuristics, fallbacks last, and without what PyTorch drops:
  // engines that round their inputs, and tensor cores for fp32 unless the problem allows TF32.
  const std::vector<Choice>& choices() const { return choices_; }
  // The first choice that the library can build.
  Prepared prepare_first() const;

 private:
  Uses operands_;
  std::vector<Choice> choices_;
};

}  // namespace glassdnn::runner
