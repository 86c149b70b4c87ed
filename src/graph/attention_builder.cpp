#include "graph/attention_builder.h"

#include <algorithm>
#include <cmath>

namespace glassdnn::graph::attention {
namespace {

using enum Attention::Operand;

// Older front ends mask with the lowest float, and mean the same.
constexpr double kAsGoodAsMinusInfinity = -1e30;
// Clients round 1 - p and its reciprocal to fp32.
constexpr double kProductTolerance = 0x1p-21;

IndexType index_type_of(const Value& value) {
  expect(value.type() == DataType::kInt32 || value.type() == DataType::kInt64,
         "an offset or a seed is neither int32 nor int64");
  return value.type() == DataType::kInt32 ? IndexType::kInt32 : IndexType::kInt64;
}

bool is_dense_list(const Value& value) {
  return !value.ragged_offsets && value.tensor.span() == value.tensor.elements() &&
         !value.tensor.repeats_elements();
}

Assumptions::Product product_of(const Values& scalars) {
  Assumptions::Product product;
  for (const Value* scalar : scalars) {
    expect(scalar->is_host() || scalar->is_constant(),
           "the gradient's factors are in device memory, and may disagree");
    if (scalar->is_constant()) {
      product.constant *= number_of(*scalar);
    } else {
      product.numbers.push_back({scalar->uid, scalar->type()});
    }
  }
  return product;
}

}  // namespace

bool Assumptions::operator()(const HostReader& read) const {
  const auto value = [&](const Number& number) { return read(number.uid, number.type); };
  const auto multiply = [&](const Product& product) {
    double result = product.constant;
    for (const Number& number : product.numbers) result *= value(number);
    return result;
  };
  const auto hides = [](double fill) { return fill <= kAsGoodAsMinusInfinity; };
  const auto is_whole = [](double each) { return std::isfinite(each) && each == std::floor(each); };
  const auto agree = [&](const std::array<Product, 2>& sides) {
    const double first = multiply(sides[0]);
    return std::abs(first - multiply(sides[1])) <= kProductTolerance * std::abs(first);
  };
  return std::ranges::all_of(minus_infinities, hides, value) &&
         std::ranges::all_of(integers, is_whole, value) && std::ranges::all_of(equalities, agree);
}

const Value* Builder::find(int operand) const {
  const auto found = std::ranges::find(operands_, operand, &AttentionNode::Operand::index);
  return found == operands_.end() ? nullptr : &found->value;
}

bool Builder::is(Operand operand, const Value& value) const {
  return has(operand) && flow_->same(*find(operand), value);
}

bool Builder::bind(const AttentionNode::Operand& operand) {
  const Value& value = operand.value;
  expect((value.is_device() || value.is_virtual()) && value.lanes == 1,
         "an operand is not a plain tensor in memory");
  if (const Value* earlier = find(operand.index)) {
    expect(earlier->uid == value.uid, "two tensors play the same part");
    return false;
  }
  operands_.push_back(operand);
  return true;
}

void Builder::tensor(const AttentionNode::Operand& given, const Tensor& layout) {
  const auto operand = static_cast<Operand>(given.index);
  expect(layout.rank() == 4, "an operand has not four axes");
  if (!bind(given)) {
    return expect(problem_.tensor(operand) == layout, "an operand is used in two orientations");
  }
  problem_.tensor(operand) = layout;
  if (const Value* offsets = given.value.ragged_offsets.get()) {
    expect(operand < Attention::kRaggedOperands, "a bias or a mask is ragged");
    expect(flow_->is_input(*offsets) && is_dense_list(*offsets) &&
               offsets->tensor.elements() > layout.dim(0),
           "ragged offsets are not a dense list with one more than there are samples");
    problem_.ragged[operand] = index_type_of(*offsets);
    problem_.multiplier[operand] = given.value.ragged_multiplier;
    bind({Attention::offsets_of(operand), *offsets});
  }
}

void Builder::input(Operand operand, const Value& value, bool is_transposed) {
  const Value& stored = flow_->source(value);
  expect(flow_->is_input(stored), "an operand is computed by the graph");
  tensor({.index = operand, .value = stored, .is_transposed = is_transposed},
         is_transposed ? transposed(stored.tensor) : stored.tensor);
}

// The front end gives a virtual gradient its intermediate type, which is usually fp32.
void Builder::result(Operand operand, const Value& value) {
  const bool converts =
      value.is_virtual() && (operand == kDq || operand == kDk || operand == kDv || operand == kO);
  const Tensor& own = value.tensor;
  tensor({.index = operand, .value = value, .is_result = true},
         converts ? Tensor(problem_.type(), own.dims(), own.strides()) : own);
}

void Builder::array(Operand operand, const Value& value) {
  const Value& stored = flow_->source(value);
  expect(flow_->is_input(stored), "lengths, slopes or sinks are computed by the graph");
  bind({operand, stored});
}

void Builder::factor(Attention::Scalar scalar, const Values& scalars) {
  expect(scalars.size() <= 1, "a scale is a product of several tensors");
  const Value* value = scalars.empty() ? nullptr : scalars[0];
  const bool is_scale = scalar == Attention::kScale;
  if (value == nullptr || value->is_constant()) {
    scalars_.scalars[scalar] = value == nullptr ? 1 : number_of(*value);
  } else if (value->is_host()) {
    scalars_.host_terms.push_back({scalar, value->uid, value->type()});
  } else {
    (is_scale ? problem_.device_scale : problem_.device_dropout_scale) = true;
    bind({is_scale ? kDeviceScale : kDeviceDropoutScale, *value});
  }
}

void Builder::integer(Attention::Scalar scalar, const Value& value) {
  expect(flow_->is_input(value) && value.tensor.elements() == 1, "a seed is not one input");
  const IndexType type = index_type_of(value);
  const bool is_seed = scalar == Attention::kSeed;
  if (value.is_constant()) {
    scalars_.scalars[scalar] =
        type == IndexType::kInt64 ? value.number : int64_scalar(static_cast<int64_t>(value.number));
  } else if (value.is_host()) {
    scalars_.host_terms.push_back({scalar, value.uid, value.type(), 1, true});
  } else {
    (is_seed ? problem_.device_seed : problem_.device_offset) = type;
    bind({is_seed ? kDeviceSeed : kDeviceOffset, value});
  }
}

void Builder::add_to_bound(Attention::Scalar scalar, double constant) {
  scalars_.scalars[scalar] += constant;
}

void Builder::add_to_bound(Attention::Scalar scalar, const Value& by_value, int coefficient) {
  problem_.scalar_bounds = true;
  scalars_.host_terms.push_back(
      {scalar, by_value.uid, by_value.type(), static_cast<double>(coefficient)});
  if (!is_integer(by_value.type()))
    assumptions_.integers.push_back({by_value.uid, by_value.type()});
}

void Builder::assume_minus_infinity(const Value& value) {
  if (value.is_constant()) {
    return expect(number_of(value) <= kAsGoodAsMinusInfinity,
                  "a mask's fill does not hide a score");
  }
  expect(value.is_host(), "a mask's fill is not passed by value");
  assumptions_.minus_infinities.push_back({value.uid, value.type()});
}

void Builder::assume_equal_products(Values a, Values b) {
  std::erase_if(a, [&](const Value* scalar) {
    const auto twin = std::ranges::find_if(b, [&](const Value* each) { return *each == *scalar; });
    if (twin == b.end()) return false;
    b.erase(twin);
    return true;
  });
  if (!a.empty() || !b.empty()) assumptions_.equalities.push_back({product_of(a), product_of(b)});
}

bool Builder::is_skipped(const Value& value) const {
  return std::ranges::count(skipped_, value.uid) > 0;
}

bool Builder::writes(const Value& value) const {
  return std::ranges::any_of(operands_, [&](const AttentionNode::Operand& operand) {
    return operand.is_result && operand.value.uid == value.uid;
  });
}

// The problem has only flags for these operands, so it cannot check them itself.
void Builder::check_arrays() const {
  const DataType real = compute_type_of(problem_.type());
  const auto check = [&](Operand operand, DataType type, const Dims& dims, const char* reason) {
    const Value* value = find(operand);
    if (value == nullptr) return;
    const bool fits =
        value->dims() == dims || (dims.product() == 1 && value->dims().product() == 1);
    expect(fits && value->type() == type && is_dense_list(*value), reason);
  };
  for (const Operand operand : {kQueryLengths, kKeyLengths}) {
    check(operand, DataType::kInt32, {problem_.batch(), 1, 1, 1},
          "lengths are not a dense int32 for each sample");
  }
  for (const Operand operand : {kSlopes, kSink}) {
    check(operand, real, {1, problem_.heads(), 1, 1},
          "slopes or sinks are not a dense number for each head, in the compute type");
  }
  for (const Operand operand : {kDeviceScale, kDeviceDropoutScale}) {
    check(operand, real, {1}, "a scale in device memory has not the compute type");
  }
  expect(real == DataType::kFloat64 || !flow_->computes_in_fp64(),
         "an operation asks for more precision than the inputs have");
}

IndexType Builder::read_totals(Operand lengths) {
  const auto operand = std::ranges::find(operands_, lengths, &AttentionNode::Operand::index);
  const Value* totals = operand == operands_.end() ? nullptr : flow_->totals_of(operand->value);
  if (totals == nullptr || !totals->is_device() || !is_dense_list(*totals) ||
      size_of(totals->type()) < 4) {
    return IndexType::kNone;
  }
  operand->value = *totals;
  return index_type_of(*totals);
}

AttentionNode Builder::finish() {
  problem_.has_query_lengths = has(kQueryLengths);
  problem_.has_key_lengths = has(kKeyLengths);
  problem_.has_slopes = has(kSlopes);
  problem_.has_sink = has(kSink);
  problem_.complete();
  problem_.validate();
  check_arrays();
  problem_.query_cumulative = read_totals(kQueryLengths);
  problem_.key_cumulative = read_totals(kKeyLengths);
  AttentionNode node{problem_, scalars_, operands_};
  if (!assumptions_.empty()) node.holds = assumptions_;
  return node;
}

}  // namespace glassdnn::graph::attention
