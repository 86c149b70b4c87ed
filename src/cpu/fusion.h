#pragma once

#include <list>
#include <optional>

#include "cpu/expression.h"
#include "plan/launcher.h"
#include "problem/fusion.h"

namespace glassdnn::cpu {

// A convolution's or a matrix product's first factor, behind the prologue.
class FusedFactor {
 public:
  FusedFactor(const Fusion& fusion, const View& factor, const Arguments& arguments);
  const View& view() const { return view_; }

 private:
  std::vector<double> memory_;
  View view_;
};

// Its result, behind the epilogue.
class FusedOutput {
 public:
  FusedOutput(const Fusion& fusion, const View& result, const Arguments& arguments);

  void store(const Index& at, double sum) const {
    if (evaluator_) {
      (*evaluator_)(at, sum);
    } else {
      result_.store(at, sum);
    }
  }
  // Call after the last store().
  void add_up_totals();

 private:
  struct Total {
    View output;
    std::vector<double> terms;
  };

  View result_;
  std::optional<Evaluator> evaluator_;
  std::list<Total> totals_;
};

}  // namespace glassdnn::cpu
