#include "problem/fusion.h"

#include <algorithm>

#include "base/error.h"
#include "problem/pointwise.h"

namespace glassdnn {
namespace {

void require_storable(std::string_view name, const Tensor& output) {
  require_aligned(name, output);
  require_distinct_elements(name, output);
  if (output.type() == DataType::kBoolean || output.type() == DataType::kInt64) {
    fail(Status::kUnsupportedDataType, "{} is {}, which a product cannot store", name,
         name_of(output.type()));
  }
}

void validate_prologue(const Fusion& fusion, const Tensor& factor) {
  const Expression& prologue = fusion.prologue;
  if (prologue.empty() && fusion.prologue_inputs.empty()) return;
  GLASSDNN_REQUIRE(prologue.results().size() == 1 && !prologue.uses(Operator::kSum),
                   "a prologue has one result, and cannot use the sum");
  const Expression::Limits& limits = Fusion::kPrologueLimits;
  if (prologue.count_of(Operator::kInput) > limits.inputs ||
      prologue.count_of(Operator::kScalar) > limits.scalars) {
    fail(Status::kNotSupported, "a prologue has at most {} inputs and {} scalars", limits.inputs,
         limits.scalars);
  }
  std::vector<Tensor> inputs = fusion.prologue_inputs;
  inputs.insert(inputs.begin(), factor);
  require_expression_inputs(prologue, inputs, factor);
}

}  // namespace

bool Fusion::has_totals(const Tensor& result) const {
  return std::ranges::any_of(side_outputs,
                             [&](const Tensor& output) { return is_total(output, result); });
}

void Fusion::validate_fusion(const Tensor& first_factor, std::string_view result_name,
                             const Tensor& result, bool takes_bits) const {
  if (has_bits(prologue_inputs) || (!takes_bits && (has_bits(inputs) || has_bits(side_outputs)))) {
    fail(Status::kUnsupportedDataType,
         "only the epilogue of a convolution's forward pass or data gradient takes bits");
  }
  validate_prologue(*this, first_factor);
  require_storable(result_name, result);
  const size_t results = expression.empty() ? 1 : expression.results().size();
  GLASSDNN_REQUIRE(side_outputs.size() + 1 == results,
                   "the epilogue has {} results, but there are {} outputs", results,
                   side_outputs.size() + 1);
  require_expression_inputs(expression, inputs, result);
  for (const Tensor& output : side_outputs) {
    require_storable("a side output", output);
    require_adjacent_bits("a side output", output);
    require_broadcasts("a side output", elements_of(output), result_name, result);
    if (is_total(output, result) && is_integer(output.type())) {
      fail(Status::kUnsupportedDataType, "a total is {}, but must be of a floating-point type",
           name_of(output.type()));
    }
  }
}

void require_factors(std::string_view first_name, const Tensor& first, std::string_view second_name,
                     const Tensor& second) {
  require_aligned(first_name, first);
  require_aligned(second_name, second);
  if (is_integer(first.type()) && first.type() != DataType::kInt8) {
    fail(Status::kUnsupportedDataType, "{} is {}, but products take floating-point types and int8",
         first_name, name_of(first.type()));
  }
  require_same_type(second_name, second, first_name, first);
}

Uses Fusion::with_fusion(Uses uses) const {
  for (int index = kFirstInput; const Tensor& input : inputs) {
    uses.push_back({index++, "a fused input", input, Use::Role::kInput});
  }
  for (int index = kFirstSideOutput; const Tensor& output : side_outputs) {
    uses.push_back({index++, "a fused output", output, Use::Role::kOutput});
  }
  for (int index = kFirstPrologueInput; const Tensor& input : prologue_inputs) {
    uses.push_back({index++, "a prologue's input", input, Use::Role::kInput});
  }
  return uses;
}

}  // namespace glassdnn
