// Attention's forward pass as two GEMMs with the scores in memory between them.
#pragma once

#include "plan/sequence.h"
#include "problem/problem.h"

namespace glassdnn::cuda::attention {

class Stages {
 public:
  // Empty if the problem can be stated so.
  static std::string why_unsupported(const Attention& problem);

  explicit Stages(const Attention& problem);

  const std::vector<Problem>& problems() const { return problems_; }
  // The steps' own workspace follows these.
  size_t temporary_bytes() const { return sequence_.temporary_bytes(); }
  // From a launcher for each of the problems.
  Launcher launcher(std::vector<Launcher> steps) const;

 private:
  struct Placed {
    Tensor tensor;
    Binding place;
  };

  Placed temporary(const Tensor& tensor);
  void add(Problem problem, std::vector<Binding> bindings);

  void add_scores(const Attention& problem, const Placed& scores);
  Placed add_reduction(Reduction::Operation operation, const Placed& terms);
  void add_powers(const Placed& scores, const Placed& largest, const std::vector<Placed>& powers);
  void add_output(const Attention& problem, const Placed& weights, const Placed& sum);
  void add_statistics(const Attention& problem, const Placed& largest, const Placed& sum);

  std::vector<Problem> problems_;
  Sequence sequence_;
  bool scales_on_device_;
};

}  // namespace glassdnn::cuda::attention
