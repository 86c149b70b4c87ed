#pragma once

#include "problem/bits.h"
#include "problem/expression.h"
#include "problem/fields.h"

namespace glassdnn {

// outputs[k] = result k of the expression, converted to that tensor's type, at every element.
//
// The outputs have equal extents, which are the expression's box. Inputs have the same rank, and
// repeat along their axes of extent 1. Types and strides are free, but see bits.h. An
// output may be in the place of an input of the same type and layout.
//   pointwise f=gelu(add(x0,x1)) x=bf16:64x768,bf16:1x768
struct Pointwise {
  static constexpr std::string_view kName = "pointwise";
  // Input k is operand kFirstInput + k, and so on. Scalars are numbered as in the expression.
  enum Operand { kFirstInput = 0, kFirstOutput = Expression::kMaxInputs };

  Expression expression;
  std::vector<Tensor> inputs;
  std::vector<Tensor> outputs;

  static constexpr auto fields() {
    using Self = Pointwise;
    return field_list(Field("f", &Self::expression), Field("x", &Self::inputs),
                      Field("y", &Self::outputs));
  }
  Dims dims() const { return elements_of(outputs[0]).dims(); }
  Uses uses(ScalarValues scalars) const;
  // Outputs that are left out are like the first input.
  void complete();
  void validate() const;
  bool operator==(const Pointwise&) const = default;
};

// Throws unless `inputs` are those that the expression names, and broadcast to `box`.
void require_expression_inputs(const Expression& expression, std::span<const Tensor> inputs,
                               const Tensor& box);

}  // namespace glassdnn
