#include "problem/fusion.h"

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

}  // namespace

void Fusion::validate_fusion(std::string_view result_name, const Tensor& result) const {
  require_storable(result_name, result);
  const size_t results = expression.empty() ? 1 : expression.results().size();
  GLASSDNN_REQUIRE(side_outputs.size() + 1 == results,
                   "the epilogue has {} results, but there are {} outputs", results,
                   side_outputs.size() + 1);
  require_expression_inputs(expression, inputs, result);
  for (const Tensor& output : side_outputs) {
    require_storable("a side output", output);
    GLASSDNN_REQUIRE(output.dims() == result.dims(), "a side output is {}, but {} is {}",
                     to_string(output.dims()), result_name, to_string(result.dims()));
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
  return uses;
}

}  // namespace glassdnn
