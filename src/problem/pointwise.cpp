#include "problem/pointwise.h"

#include "base/error.h"

namespace glassdnn {

void require_expression_inputs(const Expression& expression, std::span<const Tensor> inputs,
                               const Tensor& box) {
  const int named = expression.count_of(Operator::kInput);
  GLASSDNN_REQUIRE(named == std::ssize(inputs), "the expression names {} inputs, but there are {}",
                   named, inputs.size());
  for (int k = 0; k < named; ++k) {
    const std::string name = format("x{}", k);
    require_adjacent_bits(name, inputs[k]);
    require_broadcasts(name, elements_of(inputs[k]), "the result", box);
  }
  const int axes = expression.count_of(Operator::kIndex);
  GLASSDNN_REQUIRE(axes <= box.rank(), "the expression indexes axis {} of a result of {}", axes - 1,
                   to_string(box.dims()));
}

void Pointwise::complete() {
  if (outputs.empty() && !inputs.empty()) outputs.assign(expression.results().size(), inputs[0]);
}

void Pointwise::validate() const {
  GLASSDNN_REQUIRE(!expression.empty(), "the expression is missing");
  GLASSDNN_REQUIRE(!expression.uses(Operator::kSum), "only an epilogue can use the sum");
  GLASSDNN_REQUIRE(outputs.size() == expression.results().size(),
                   "the expression has {} results for {} outputs", expression.results().size(),
                   outputs.size());
  for (size_t k = 0; k < outputs.size(); ++k) {
    const std::string name = format("y{}", k);
    require_aligned(name, outputs[k]);
    require_distinct_elements(name, outputs[k]);
    require_adjacent_bits(name, outputs[k]);
    const Dims own = elements_of(outputs[k]).dims();
    GLASSDNN_REQUIRE(own == dims(), "{} is {}, but y0 is {}", name, to_string(own),
                     to_string(dims()));
  }
  require_expression_inputs(expression, inputs, elements_of(outputs[0]));
}

Uses Pointwise::uses(ScalarValues /*scalars*/) const {
  using enum Use::Role;
  constexpr std::array<std::string_view, kFirstOutput + Expression::kMaxResults> kNames{
      "x0", "x1", "x2",  "x3",  "x4", "x5", "x6", "x7",
      "x8", "x9", "x10", "x11", "y0", "y1", "y2", "y3"};
  Uses listed;
  for (int index = kFirstInput; const Tensor& input : inputs) {
    listed.push_back({index, kNames[index], input, kInput});
    ++index;
  }
  for (int index = kFirstOutput; const Tensor& output : outputs) {
    listed.push_back({index, kNames[index], output, kOutput});
    ++index;
  }
  return listed;
}

}  // namespace glassdnn
