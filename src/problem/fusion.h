#pragma once

#include "problem/expression.h"
#include "problem/fields.h"

namespace glassdnn {

// The pointwise operations that follow a convolution or a matrix product in its own kernel.
//
// The expression's leaf `sum` is what the problem would store without it, before rounding. Its box
// is the problem's result, which receives result 0. An empty expression stores `sum` itself.
struct Fusion {
  // Input k is operand kFirstInput + k, side output k is operand kFirstSideOutput + k, and the
  // expression's scalar k is Arguments::scalars[kFirstScalar + k].
  static constexpr int kFirstInput = 8;
  static constexpr int kFirstSideOutput = kFirstInput + Expression::kMaxInputs;
  static constexpr int kFirstScalar = 4;

  Expression expression;
  // Of any type and strides. They have the result's rank, and repeat along axes of extent 1.
  std::vector<Tensor> inputs;
  // For the expression's results from 1 on. They have the result's extents.
  std::vector<Tensor> side_outputs;

  static constexpr auto fusion_fields() {
    return field_list(Field("f", &Fusion::expression), Field("in", &Fusion::inputs),
                      Field("out", &Fusion::side_outputs));
  }
  Uses with_fusion(Uses uses) const;
  // Also checks the result, which like the side outputs may have any type but bool and int64.
  void validate_fusion(std::string_view result_name, const Tensor& result) const;
  bool operator==(const Fusion&) const = default;
};

// The two factors of a product have one type: a floating-point one, or int8.
void require_factors(std::string_view first_name, const Tensor& first, std::string_view second_name,
                     const Tensor& second);

// The type in which products of `type` are summed. Sums of int8 products must fit it.
constexpr DataType sum_type_of(DataType type) {
  return is_integer(type) ? DataType::kInt32 : compute_type_of(type);
}

}  // namespace glassdnn
