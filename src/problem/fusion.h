#pragma once

#include "problem/bits.h"
#include "problem/expression.h"
#include "problem/fields.h"

namespace glassdnn {

// The operations around a convolution or a matrix product that may run in its own kernel.
//
// The epilogue is `expression`. Its leaf `sum` is what the problem would store without it, before
// rounding. Its box is the problem's result, which receives result 0. An empty expression stores
// `sum` itself.
//
// The prologue comes before the product: its one result, rounded to the factors' type, takes the
// place of the first factor, which is its input 0. A convolution pads that result.
//   conv fwd x=bf16:8x64x56x56:nhwc w=bf16:64x64x1x1 pre=max(add(x0,x1),0) pre_in=fp32:1x64x1x1
//            f=sum;sum;mul(sum,sum) out=fp32:1x64x1x1;fp32:1x64x1x1
struct Fusion {
  // Input k is operand kFirstInput + k, side output k is operand kFirstSideOutput + k, and the
  // expression's scalar k is Arguments::scalars[kFirstScalar + k]. The prologue's follow.
  static constexpr int kFirstInput = 8;
  static constexpr int kFirstSideOutput = kFirstInput + Expression::kMaxInputs;
  static constexpr int kFirstPrologueInput = kFirstSideOutput + Expression::kMaxResults;
  static constexpr int kFirstScalar = 4;
  static constexpr int kFirstPrologueScalar = kFirstScalar + Expression::kMaxScalars;
  static constexpr Expression::Limits kPrologueLimits{.inputs = 5, .scalars = 4};

  Expression expression;
  // Of any type and strides. They have the result's rank, and repeat along axes of extent 1.
  std::vector<Tensor> inputs;
  // For the expression's results from 1 on. Each has the result's extents, or is a total: the sum
  // over the axes on which it has an extent of 1.
  std::vector<Tensor> side_outputs;
  Expression prologue;
  std::vector<Tensor> prologue_inputs;  // From its input 1 on.

  static constexpr auto fusion_fields() {
    return field_list(Field("f", &Fusion::expression), Field("in", &Fusion::inputs),
                      Field("out", &Fusion::side_outputs), Field("pre", &Fusion::prologue),
                      Field("pre_in", &Fusion::prologue_inputs));
  }
  bool has_totals(const Tensor& result) const;
  Uses with_fusion(Uses uses) const;
  // Also checks the result, which like the side outputs may have any type but bool and int64. Only
  // the epilogue's inputs and side outputs may be bits, and only if it `takes_bits`.
  void validate_fusion(const Tensor& first_factor, std::string_view result_name,
                       const Tensor& result, bool takes_bits) const;
  bool operator==(const Fusion&) const = default;
};

inline bool is_total(const Tensor& side_output, const Tensor& result) {
  return elements_of(side_output).dims() != result.dims();
}

// The two factors of a product have one type: a floating-point one, or int8.
void require_factors(std::string_view first_name, const Tensor& first, std::string_view second_name,
                     const Tensor& second);

// The type in which products of `type` are summed. Sums of int8 products must fit it.
constexpr DataType sum_type_of(DataType type) {
  return is_integer(type) ? DataType::kInt32 : compute_type_of(type);
}

}  // namespace glassdnn
