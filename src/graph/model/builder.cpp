#include "graph/model/builder.h"

#include <algorithm>

#include "base/error.h"
#include "graph/lowering.h"
#include "graph/program_plan.h"
#include "graph/view_steps.h"

namespace glassdnn::graph::model {
namespace {

// Lists of extents always fold. Masks and the like, which outgrow their inputs, fold up to the
// second size: beyond it a kernel makes them sooner than they could be uploaded.
constexpr int64_t kTinyElements = 64, kSmallElements = 1 << 16;
// The fuser recurses along a chain of pointwise nodes, and no step holds a longer one.
constexpr int kLongestChain = Expression::kMaxSteps;

Tensor row_major(DataType type, const Dims& dims) {
  return Tensor::channels_first(type, with_an_axis(dims));
}

// Dense, with the axes in the order of the strides.
Tensor ordered_by(const Dims& strides, DataType type, const Dims& dims) {
  return dense_in_order(type, dims, axis_order(dims, strides));
}

// Known arrays are row-major by default, which says nothing about the network's layout.
const Array& leader_of(const std::vector<Array>& arrays) {
  return *std::ranges::max_element(
      arrays, {}, [](const Array& each) { return std::pair(!each.is_known(), each.elements()); });
}

// As a scalar of an expression, which takes none of a kernel's tensors.
Value constant_of(const Array& x) {
  const bool is_long = x.type == DataType::kInt64;
  return constant(is_long ? int64_scalar(integers_of(x)[0]) : reals_of(x)[0], x.type);
}

}  // namespace

Tensor layout_like(const Array& model, DataType type, const Dims& dims) {
  if (dims.empty() || model.rank() != dims.size()) return row_major(type, dims);
  const Tensor like = model.dims == dims ? model.layout() : model.layout().dense_like(dims);
  return ordered_by(like.strides(), type, dims);
}

Value Builder::new_stored(const Tensor& layout, std::shared_ptr<const Bytes> bytes) {
  stored_.push_back(std::move(bytes));
  return {.uid = std::ssize(stored_) - 1, .tensor = layout};
}

Array Builder::port(DataType type, const Dims& dims) {
  if (checked_elements(dims) > 0) return {type, dims, new_stored(row_major(type, dims), nullptr)};
  stored_.emplace_back();
  return empty_array(type, dims);
}

void Builder::store(const Array& port, const Array& x) {
  if (x.elements() == 0) return;
  graph_.assign(port.value, value_of(x));
  stores_ = true;
}

Value Builder::value_of(const Array& x) {
  if (x.elements() == 0) fail(Status::kNotSupported, "{} has no elements", to_string(x));
  if (!x.is_known()) return x.value;
  Value value = new_stored(x.layout(), x.bytes);
  known_uids_.insert(value.uid);
  return value;
}

Array Builder::on_device(Array x) {
  if (!x.is_known() || x.elements() == 0) return x;
  x.value = new_stored(x.layout(), std::exchange(x.bytes, nullptr));
  return x;
}

bool Builder::folds(const Node& node) const {
  int64_t most = kSmallElements;
  for (const Value* input : inputs_of(node)) {
    if (!known_uids_.contains(input->uid)) return false;
    most = std::max(most, input->tensor.elements());
  }
  const Tensor& y = outputs_of(node).front()->tensor;
  return y.elements() <= kTinyElements ||
         (y.elements() <= most && y.span_bytes() <= folding_->room_bytes);
}

Array Builder::fold(Node node, const Dims& dims) {
  const Ports ports = ports_of(node);
  Value& y = *ports.outputs.front();
  y.storage = Value::Storage::kDevice;
  y.tensor = row_major(y.type(), y.dims());
  const auto bytes = std::make_shared<Bytes>(y.tensor.span_bytes());
  folding_->room_bytes -= std::ssize(*bytes);
  Array result = known_array(y.type(), dims, bytes);

  std::vector<int64_t> uids{y.uid};
  std::vector<void*> data{bytes->data()};
  for (const Value* input : ports.inputs) {
    uids.push_back(input->uid);
    data.push_back(const_cast<std::byte*>(stored_[input->uid]->data()));
  }
  const ProgramPlan plan(lower({std::move(node)}, Matching::kLiteral), *folding_->host);
  plan.run_with_scratch("constant folding", {uids, data}, nullptr);
  return result;
}

Array Builder::add(Node node, const Dims& dims) {
  checked_elements(dims);
  validate(node);  // Here, a message can still name the layer.
  if (folds(node)) return fold(std::move(node), dims);
  const Value y = *outputs_of(node).front();
  graph_.add(std::move(node));
  return {y.type(), dims, y};
}

Array Builder::pointwise(Operator operation, const std::vector<Array>& inputs, DataType precision,
                         DataType type, const Dims& dims) {
  if (checked_elements(dims) == 0) return empty_array(type, dims);
  PointwiseNode node{
      operation, {}, temporary(layout_like(leader_of(inputs), type, dims)), precision};
  for (const Array& x : inputs)
    node.inputs.push_back(x.is_known() && x.elements() == 1 ? constant_of(x) : value_of(x));
  Array y = add(std::move(node), dims);
  if (y.is_known()) return y;
  y.chain = 1 + std::ranges::max_element(inputs, {}, &Array::chain)->chain;
  if (y.chain < kLongestChain) return y;
  return add(ReshapeNode{y.value, temporary(y.layout()), true}, dims);
}

Array Builder::apply(Operator operation, const std::vector<Array>& inputs,
                     std::optional<DataType> type) {
  Dims dims;
  for (const Array& x : inputs) dims = broadcast_dims(dims, x.dims);
  const DataType own = type.value_or(inputs.front().type);
  return pointwise(operation, inputs, own, is_comparison(operation) ? DataType::kBoolean : own,
                   dims);
}

Array Builder::convert(const Array& x, DataType type) {
  return x.type == type ? x : pointwise(Operator::kConvert, {x}, x.type, type, x.dims);
}

Array Builder::expand(const Array& x, const Dims& dims) {
  const Dims full = broadcast_dims(x.dims, dims);
  if (checked_elements(full) == x.elements()) return reshape(x, full);
  return pointwise(Operator::kConvert, {x}, x.type, x.type, full);
}

Array Builder::count_to(int64_t end, int axis, int rank) {
  constexpr DataType kLong = DataType::kInt64;
  Dims dims = Dims::filled(rank, 1);
  dims[axis] = end;
  if (checked_elements(dims) == 0) return empty_array(kLong, dims);
  const Value y = temporary(row_major(kLong, dims));
  return add(PointwiseNode{.operation = Operator::kIndex, .y = y, .precision = kLong, .axis = axis},
             dims);
}

Array Builder::reduce(Reduction::Operation operation, const Array& x, const Dims& dims) {
  if (dims.product() == 0) return empty_array(x.type, dims);
  const Value from = value_of(x);
  return add(ReductionNode{operation, from, temporary(layout_like(x, x.type, dims)),
                           compute_type_of(x.type)},
             dims);
}

Array Builder::reshape(const Array& x, const Dims& dims) {
  GLASSDNN_REQUIRE(checked_elements(dims) == x.elements(), "{} cannot take the extents {}",
                   to_string(x), to_string(dims));
  if (dims == x.dims) return x;
  if (x.is_known()) return known_array(x.type, dims, x.bytes);
  ReshapeNode node{x.value, temporary(row_major(x.type, dims)), true};
  // Later results follow this one's order, so it should be that of the memory.
  if (const Dims strides = strides_of_view(node); !strides.empty())
    node.y.tensor = ordered_by(strides, x.type, node.y.dims());
  return add(std::move(node), dims);
}

Array Builder::transpose(const Array& x, const Dims& permutation) {
  const Dims axes = axes_up_to(x.rank());
  GLASSDNN_REQUIRE(std::ranges::is_permutation(axes, permutation),
                   "{} is no permutation of the axes of {}", to_string(permutation), to_string(x));
  if (permutation == axes) return x;
  const auto permuted = [&](const Dims& values) {
    Dims result;
    for (const int64_t axis : permutation) result.push_back(values[static_cast<int>(axis)]);
    return result;
  };
  const Dims dims = permuted(x.dims);
  if (x.elements() == 0) return empty_array(x.type, dims);
  const Value y = temporary(ordered_by(permuted(x.layout().strides()), x.type, dims));
  return add(TransposeNode{value_of(x), y, permutation}, dims);
}

Array Builder::slice(const Array& x, int axis, int64_t first, int64_t count, int64_t step) {
  Dims dims = x.dims;
  dims[axis] = count;
  if (dims.product() == 0) return empty_array(x.type, dims);
  if (count == 1) step = 1;
  if (step < 0) {
    const Array steps = apply(Operator::kMul, {count_to(count), integer_scalar(step)});
    return take(x, axis, apply(Operator::kAdd, {steps, integer_scalar(first)}));
  }
  if (dims == x.dims) return x;
  SliceNode node{value_of(x), temporary(ordered_by(x.layout().strides(), x.type, dims)),
                 Dims::filled(x.rank(), 0), x.dims, Dims::filled(x.rank(), 1)};
  node.start[axis] = first;
  node.limit[axis] = first + (count - 1) * step + 1;
  node.step[axis] = step;
  return add(std::move(node), dims);
}

Array Builder::concatenate(const std::vector<Array>& parts, int axis) {
  const auto across = [axis](Dims dims) {
    dims[axis] = 0;
    return dims;
  };
  const Array& leader = leader_of(parts);
  Dims dims = across(leader.dims);
  ConcatNode node{.axis = axis, .places_parts = true};
  for (const Array& part : parts) {
    GLASSDNN_REQUIRE(part.rank() == leader.rank() && across(part.dims) == across(dims),
                     "{} and {} differ beyond axis {}", to_string(part), to_string(leader), axis);
    dims[axis] += part.dims[axis];
    if (part.elements() > 0) node.inputs.push_back(value_of(part));
  }
  if (checked_elements(dims) == 0) return empty_array(leader.type, dims);
  if (node.inputs.size() == 1) return *std::ranges::max_element(parts, {}, &Array::elements);
  node.y = temporary(layout_like(leader, leader.type, dims));
  return add(std::move(node), dims);
}

// Each position on the axis is a page of one row, and the indices are the page table.
Array Builder::take(const Array& x, int axis, const Array& indices) {
  const Dims before = part_of(x.dims, 0, axis), after = x.dims.from(axis + 1);
  const Dims dims = joined(joined(before, indices.dims), after);
  if (checked_elements(dims) == 0) return empty_array(x.type, dims);
  const int64_t count = indices.elements();
  const Dims rows{1, before.product(), count, after.product()};
  Value pages;
  if (x.is_known()) {  // A view would fold into a copy of the whole table.
    pages = value_of(x);
    pages.tensor = Tensor(x.type, {x.dims[axis], rows[1], 1, rows[3]},
                          {rows[3], x.dims[axis] * rows[3], 0, 1});
  } else {
    pages = transpose(reshape(x, {rows[1], x.dims[axis], 1, rows[3]}), {1, 0, 2, 3}).value;
  }
  const Value table = value_of(reshape(indices, {1, 1, count, 1}));
  const Value length = value_of(scalar(static_cast<double>(count), DataType::kInt32));
  const Value y = temporary(row_major(x.type, rows));
  return reshape(add(PagedLoadNode{pages, table, length, y}, rows), dims);
}

Array Builder::channels_last(const Array& x) {
  if (x.elements() == 0 || x.layout().is_channels_last()) return x;
  const Tensor layout = Tensor::channels_last(x.type, x.dims);
  if (!x.is_known())
    return add(PointwiseNode{Operator::kConvert, {x.value}, temporary(layout), x.type}, x.dims);
  Array packed = x;
  if (x.quantized) {
    packed.quantized = std::make_shared<Quantized>(
        Quantized{channels_last(x.quantized->integers), x.quantized->scale});
  }
  packed.bytes = transpose(x, joined(joined({0}, axes_up_to(x.rank()).from(2)), {1})).bytes;
  packed.value.tensor = layout;
  return packed.is_known() ? packed : x;
}

}  // namespace glassdnn::graph::model
