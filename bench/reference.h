// The right answer for a sample of each output, in float64 on the host.
#pragma once

#include "inputs.h"

namespace glassdnn::bench {

struct Samples {
  int operand;
  std::vector<int64_t> offsets;
  std::vector<double> values;
  // How many of the operand's elements are no results, as a ragged tensor's last ones are.
  int64_t unused = 0;
};

// One entry for each operand that is written, but for dropout's mask and state. The cost hardly
// depends on the problem's size.
std::vector<Samples> expected_samples(const Inputs& inputs);

std::vector<Samples> convolution_samples(const Convolution& problem, const Inputs& inputs);

// An operand of a convolution or a matrix product, as it is multiplied.
class Factor {
 public:
  template <class Kind>
  Factor(const Kind& problem, int operand, const Inputs& inputs)
      : fusion_(operand == problem.first_factor() && !problem.prologue.empty() ? &problem
                                                                               : nullptr),
        inputs_(&inputs),
        operand_(&inputs.operand(operand)) {}

  double operator[](int64_t offset) const {
    return fusion_ == nullptr ? (*operand_->pattern)[offset] : behind_prologue(offset);
  }

 private:
  double behind_prologue(int64_t offset) const;

  const Fusion* fusion_;
  const Inputs* inputs_;
  const Operand* operand_;
};

// For a convolution or a matrix product. `sum_at` gives what the Fusion starts from, and costs
// `terms`.
std::vector<Samples> product_samples(const Fusion& fusion, int result, const Inputs& inputs,
                                     double terms,
                                     const std::function<double(const Dims&)>& sum_at);

int64_t offset_of(const Tensor& tensor, const Dims& coordinates);

}  // namespace glassdnn::bench
