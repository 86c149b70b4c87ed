#include "tests/api/graph_client.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "base/data_type.h"

namespace glassdnn::tests {
namespace {

int64_t count_of(const Longs& dims) {
  return std::accumulate(dims.begin(), dims.end(), int64_t{1}, std::multiplies());
}

int64_t offset_of(const Longs& index, const Longs& strides) {
  return std::inner_product(index.begin(), index.end(), strides.begin(), int64_t{0});
}

void for_each_index(const Longs& dims, const std::function<void(const Longs&)>& visit) {
  Longs index(dims.size());
  for (int64_t left = count_of(dims); left > 0; --left) {
    visit(index);
    for (auto axis = std::ssize(dims) - 1; axis >= 0; --axis) {
      if (++index[axis] < dims[axis]) break;
      index[axis] = 0;
    }
  }
}

Longs widest(Longs a, Longs b) {
  if (a.size() < b.size()) std::swap(a, b);
  std::transform(b.rbegin(), b.rend(), a.rbegin(), a.rbegin(), std::ranges::max);
  return a;
}

// The neighbourhood of `coarse` in which an index of `fine` lies.
Longs coarser(Longs index, const Longs& fine, const Longs& coarse) {
  for (size_t axis = 0; axis < index.size(); ++axis) index[axis] /= fine[axis] / coarse[axis];
  return index;
}

DataType element_of(cudnnDataType_t type) {
  static const std::map<cudnnDataType_t, DataType> kTypes{
      {CUDNN_DATA_FLOAT, DataType::kFloat32}, {CUDNN_DATA_DOUBLE, DataType::kFloat64},
      {CUDNN_DATA_HALF, DataType::kFloat16},  {CUDNN_DATA_BFLOAT16, DataType::kBFloat16},
      {CUDNN_DATA_INT8, DataType::kInt8},     {CUDNN_DATA_INT32, DataType::kInt32},
      {CUDNN_DATA_INT64, DataType::kInt64}};
  return kTypes.contains(type) ? kTypes.at(type) : DataType::kUint8;
}

std::vector<uint8_t> memory_for(const Longs& dims, const Layout& layout) {
  Longs last = dims;
  for (int64_t& extent : last) --extent;
  const int64_t bytes = (offset_of(last, layout.strides) + 1) * size_of(element_of(layout.type));
  return std::vector<uint8_t>((bytes + 3) / 4 * 4, 0xFF);
}

bool uses_tensor_cores(const Descriptor& config) {
  const Descriptor engine =
      config.get_all(CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_BACKEND_ENGINE_DESCRIPTOR, 1).at(0);
  std::vector<cudnnBackendNumericalNote_t> notes(CUDNN_NUMERICAL_NOTE_TYPE_COUNT);
  int64_t count = 0;
  EXPECT_OK(cudnnBackendGetAttribute(engine.raw(), CUDNN_ATTR_ENGINE_NUMERICAL_NOTE,
                                     CUDNN_TYPE_NUMERICAL_NOTE, std::ssize(notes), &count,
                                     notes.data()));
  return std::count(notes.begin(), notes.begin() + count, CUDNN_NUMERICAL_NOTE_TENSOR_CORE) > 0;
}

}  // namespace

Array Array::of(const Longs& dims, const std::function<double(const Longs&)>& element) {
  Array array{dims, {}};
  for_each_index(dims, [&](const Longs& index) { array.values.push_back(element(index)); });
  return array;
}

double Array::at(const Longs& index) const {
  int64_t offset = 0;
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    const int64_t coordinate = dims[axis] == 1 ? 0 : index[index.size() - dims.size() + axis];
    offset = offset * dims[axis] + coordinate;
  }
  return values.at(offset);
}

Array zip(const Array& a, const Array& b, const std::function<double(double, double)>& function) {
  return Array::of(widest(a.dims, b.dims),
                   [&](const Longs& index) { return function(a.at(index), b.at(index)); });
}

Array map(const Array& a, const std::function<double(double)>& function) {
  return Array::of(a.dims, [&](const Longs& index) { return function(a.at(index)); });
}

Array operator+(const Array& a, const Array& b) { return zip(a, b, std::plus()); }
Array operator-(const Array& a, const Array& b) { return zip(a, b, std::minus()); }
Array operator*(const Array& a, const Array& b) { return zip(a, b, std::multiplies()); }
Array operator*(const Array& a, double factor) { return a * Array{{1}, {factor}}; }

Array sum(const Array& a, const Longs& dims) {
  Array sums{dims, Numbers(count_of(dims))};
  const Longs strides = strides_of(dims);
  for_each_index(a.dims, [&](const Longs& index) {
    sums.values[offset_of(coarser(index, a.dims, dims), strides)] += a.at(index);
  });
  return sums;
}

Array spread(const Array& a, const Longs& dims) {
  return Array::of(dims, [&](const Longs& index) { return a.at(coarser(index, dims, a.dims)); });
}

Array transposed(const Array& a) {
  const auto swapped = [](Longs values) {
    std::swap(values.end()[-1], values.end()[-2]);
    return values;
  };
  return Array::of(swapped(a.dims), [&](const Longs& index) { return a.at(swapped(index)); });
}

Array product(const Array& a, const Array& b) {
  Longs dims = widest(a.dims, b.dims);
  dims.end()[-2] = a.dims.end()[-2];
  dims.back() = b.dims.back();
  return Array::of(dims, [&](const Longs& index) {
    Longs left = index, right = index;
    double total = 0;
    for (int64_t k = 0; k < a.dims.back(); ++k) {
      left.back() = right.end()[-2] = k;
      total += a.at(left) * b.at(right);
    }
    return total;
  });
}

Array gradient(const std::function<Array(const Array&)>& function, const Array& x,
               const Array& weights) {
  constexpr double kStep = 1e-5;
  Array slopes = x;
  for (size_t element = 0; element < x.values.size(); ++element) {
    Array above = x, below = x;
    above.values[element] += kStep;
    below.values[element] -= kStep;
    const Numbers terms = ((function(above) - function(below)) * weights).values;
    slopes.values[element] = std::accumulate(terms.begin(), terms.end(), 0.0) / (2 * kStep);
  }
  return slopes;
}

Longs rows_of(Longs dims) {
  dims.back() = 1;
  return dims;
}

Longs strides_of(const Longs& dims, Longs order) {
  while (order.size() < dims.size()) order.push_back(std::ssize(order));
  Longs strides(dims.size());
  int64_t stride = 1;
  std::ranges::reverse(order);
  for (const int64_t axis : order) {
    strides[axis] = stride;
    stride *= dims[axis];
  }
  return strides;
}

int GraphTest::pick(int least, int most) {
  return least + static_cast<int>(random_() % (most - least + 1));
}

Array GraphTest::reals(const Longs& dims) { return integers(dims, -4096, 4096) * 0x1p-12; }

Array GraphTest::integers(const Longs& dims, int least, int most) {
  return Array::of(dims, [&](const Longs& /*index*/) { return pick(least, most); });
}

std::vector<std::pair<cudnnDataType_t, cudnnDataType_t>> pairs_of_types() {
  constexpr std::array kTypes{CUDNN_DATA_HALF,  CUDNN_DATA_BFLOAT16, CUDNN_DATA_DOUBLE,
                              CUDNN_DATA_INT8,  CUDNN_DATA_INT64,    CUDNN_DATA_FLOAT,
                              CUDNN_DATA_INT32, CUDNN_DATA_UINT8};
  std::vector<std::pair<cudnnDataType_t, cudnnDataType_t>> pairs;
  pairs.reserve(kTypes.size());
  auto previous = kTypes.back();
  for (const auto type : kTypes) pairs.emplace_back(std::exchange(previous, type), type);
  return pairs;
}

GraphTest::Tensor& GraphTest::declare(const Longs& dims, const Layout& layout) {
  Tensor& made = tensors_.emplace_back();
  made.uid = std::ssize(tensors_) - 1;
  made.dims = dims;
  made.layout = {layout.type, layout.strides.empty() ? strides_of(dims) : layout.strides};
  made.descriptor.set(CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, layout.type)
      .set(CUDNN_ATTR_TENSOR_DIMENSIONS, dims)
      .set(CUDNN_ATTR_TENSOR_STRIDES, made.layout.strides)
      .set(CUDNN_ATTR_TENSOR_UNIQUE_ID, {made.uid})
      .set(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, {16});
  return made;
}

GraphTest::Ref GraphTest::input(const Array& array, const Layout& layout) {
  Tensor& made = declare(array.dims, layout);
  std::vector<uint8_t> memory = memory_for(made.dims, made.layout);
  for_each_index(made.dims, [&](const Longs& index) {
    store_element(element_of(layout.type), memory.data(), offset_of(index, made.layout.strides),
                  array.at(index));
  });
  made.buffer = std::make_shared<Buffer>(Buffer::of(memory, layout.offset));
  return &made;
}

GraphTest::Ref GraphTest::output(const Longs& dims, const Layout& layout) {
  Tensor& made = declare(dims, layout);
  made.buffer = std::make_shared<Buffer>(Buffer::of(memory_for(dims, made.layout), layout.offset));
  return &made;
}

GraphTest::Ref GraphTest::inner(const Longs& dims, const Layout& layout) {
  Tensor& made = declare(dims, layout);
  made.descriptor.set(CUDNN_ATTR_TENSOR_IS_VIRTUAL, CUDNN_TYPE_BOOLEAN, true);
  return &made;
}

GraphTest::Ref GraphTest::by_value(double value, cudnnDataType_t type) {
  Tensor& made = declare({1, 1, 1, 1}, {type});
  made.descriptor.set(CUDNN_ATTR_TENSOR_IS_BY_VALUE, CUDNN_TYPE_BOOLEAN, true);
  made.is_by_value = true;
  store_element(element_of(type), &made.host_value, 0, value);
  return &made;
}

GraphTest::Ref GraphTest::constant(double value, cudnnDataType_t type) {
  Tensor& made = declare({1, 1, 1, 1}, {type});
  store_element(element_of(type), &made.host_value, 0, value);
  made.descriptor.set(CUDNN_ATTR_TENSOR_IS_BY_VALUE, CUDNN_TYPE_BOOLEAN, true)
      .set(CUDNN_ATTR_TENSOR_CONSTANT_VALUE, CUDNN_TYPE_VOID_PTR, &made.host_value);
  return &made;
}

GraphTest::Ref GraphTest::alias(Ref stored, const Longs& dims, const Layout& layout) {
  Tensor& made = declare(dims, layout);
  made.buffer = stored->buffer;
  return &made;
}

Descriptor GraphTest::add(cudnnBackendDescriptorType_t type, const Operands& operands) {
  const Descriptor& operation = operations.emplace_back(type);
  for (const auto& [name, operand] : operands) {
    if (operand != nullptr) operation.refer(name, {operand->descriptor});
  }
  return operation;
}

GraphTest::Ref GraphTest::apply(const Descriptor& function, const std::vector<Ref>& inputs, Ref y) {
  Longs dims;
  for (Ref operand : inputs) dims = widest(dims, operand->dims);
  if (y == nullptr) y = inner(dims);
  const auto mode = function.finalized().get<cudnnPointwiseMode_t>(CUDNN_ATTR_POINTWISE_MODE,
                                                                   CUDNN_TYPE_POINTWISE_MODE);
  const auto nth = [&](size_t place) { return place < inputs.size() ? inputs[place] : nullptr; };
  const bool is_gradient = mode >= CUDNN_POINTWISE_RELU_BWD && mode < CUDNN_POINTWISE_CMP_EQ;
  add(CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR,
      is_gradient ? Operands{OPERAND(POINTWISE_DYDESC, nth(0)), OPERAND(POINTWISE_XDESC, nth(1)),
                             OPERAND(POINTWISE_DXDESC, y)}
                  : Operands{OPERAND(POINTWISE_XDESC, nth(0)), OPERAND(POINTWISE_BDESC, nth(1)),
                             OPERAND(POINTWISE_TDESC, nth(2)), OPERAND(POINTWISE_YDESC, y)})
      .refer(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, {function});
  return y;
}

GraphTest::Ref GraphTest::apply(cudnnPointwiseMode_t mode, const std::vector<Ref>& inputs, Ref y) {
  return apply(function(mode), inputs, y);
}

GraphTest::Ref GraphTest::index(Ref model, int64_t axis) {
  return apply(function(CUDNN_POINTWISE_GEN_INDEX).set(CUDNN_ATTR_POINTWISE_AXIS, {axis}), {model},
               inner(model->dims, {CUDNN_DATA_INT32}));
}

GraphTest::Ref GraphTest::reduce(cudnnReduceTensorOp_t operation, Ref x, Ref y) {
  add(CUDNN_BACKEND_OPERATION_REDUCTION_DESCRIPTOR,
      {OPERAND(REDUCTION_XDESC, x), OPERAND(REDUCTION_YDESC, y)})
      .refer(CUDNN_ATTR_OPERATION_REDUCTION_DESC,
             {Descriptor(CUDNN_BACKEND_REDUCTION_DESCRIPTOR)
                  .set(CUDNN_ATTR_REDUCTION_OPERATOR, CUDNN_TYPE_REDUCTION_OPERATOR_TYPE, operation)
                  .set(CUDNN_ATTR_REDUCTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, CUDNN_DATA_FLOAT)});
  return y;
}

GraphTest::Ref GraphTest::reshape(Ref x, Ref y) {
  add(CUDNN_BACKEND_OPERATION_RESHAPE_DESCRIPTOR,
      {OPERAND(RESHAPE_XDESC, x), OPERAND(RESHAPE_YDESC, y)});
  return y;
}

GraphTest::Ref GraphTest::slice(Ref x, const Longs& start, const Longs& limit, Ref y,
                                const Longs& step) {
  const Descriptor operation = add(CUDNN_BACKEND_OPERATION_SLICE_DESCRIPTOR,
                                   {OPERAND(SLICE_XDESC, x), OPERAND(SLICE_YDESC, y)})
                                   .set(CUDNN_ATTR_OPERATION_SLICE_START_INDICES, start)
                                   .set(CUDNN_ATTR_OPERATION_SLICE_LIMIT_INDICES, limit);
  if (!step.empty()) operation.set(CUDNN_ATTR_OPERATION_SLICE_STRIDES, step);
  return y;
}

GraphTest::Ref GraphTest::transpose(Ref x, cudnnDataType_t type) {
  Longs dims = x->dims, strides = x->layout.strides;
  std::swap(dims.end()[-1], dims.end()[-2]);
  std::swap(strides.end()[-1], strides.end()[-2]);
  return reshape(x, inner(dims, {type, strides}));
}

GraphTest::Ref GraphTest::multiply(Ref a, Ref b, Ref c, const Operands& overrides, double padding) {
  Operands operands = overrides;
  operands.insert(operands.end(),
                  {OPERAND(MATMUL_ADESC, a), OPERAND(MATMUL_BDESC, b), OPERAND(MATMUL_CDESC, c)});
  add(CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR, operands)
      .refer(CUDNN_ATTR_OPERATION_MATMUL_DESC,
             {Descriptor(CUDNN_BACKEND_MATMUL_DESCRIPTOR)
                  .set(CUDNN_ATTR_MATMUL_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, CUDNN_DATA_FLOAT)
                  .set(CUDNN_ATTR_MATMUL_PADDING_VALUE, CUDNN_TYPE_DOUBLE, padding)});
  return c;
}

// The attributes that name a subgraph follow one another in both nodes.
void GraphTest::modify(const Descriptor& node, const Longs& dims, const Modifier& modifier,
                       cudnnBackendAttributeName_t name) {
  std::vector<Descriptor> outer = std::exchange(operations, {});
  const Ref scores = inner(dims), modified = modifier(scores);
  std::ranges::reverse(operations);
  node.refer(name, {graph_of(std::exchange(operations, outer))})
      .set(static_cast<cudnnBackendAttributeName_t>(name + 1), {scores->uid})
      .set(static_cast<cudnnBackendAttributeName_t>(name + 2), {modified->uid});
}

Descriptor GraphTest::describe() const {
  return graph_of(operations, handle)
      .set_array(CUDNN_ATTR_OPERATIONGRAPH_IS_DYNAMIC_SHAPE_ENABLED, CUDNN_TYPE_BOOLEAN, 1,
                 &has_dynamic_shapes);
}

cudnnStatus_t GraphTest::build() {
  for (const Descriptor& operation : operations) {
    if (const cudnnStatus_t status = operation.finalize()) return status;
  }
  const Descriptor graph = describe();
  if (const cudnnStatus_t status = graph.finalize()) return status;
  if (graph.get(CUDNN_ATTR_OPERATIONGRAPH_ENGINE_GLOBAL_COUNT) > 0) return CUDNN_STATUS_SUCCESS;
  return Descriptor(CUDNN_BACKEND_ENGINE_DESCRIPTOR)
      .refer(CUDNN_ATTR_ENGINE_OPERATION_GRAPH, {graph})
      .set(CUDNN_ATTR_ENGINE_GLOBAL_INDEX, {0})
      .finalize();
}

void GraphTest::run(bool allows_tensor_cores) {
  allows_tensor_cores_ = allows_tensor_cores;
  ASSERT_TRUE(succeeds(build()));
  EXPECT_OK(execute_without(nullptr));
}

cudnnStatus_t GraphTest::execute_without(Ref missing) {
  const std::vector<Descriptor> configs = configs_of(describe(), CUDNN_HEUR_MODE_A);
  const auto plain = std::ranges::find_if_not(configs, uses_tensor_cores);
  return execute(allows_tensor_cores_ || plain == configs.end() ? configs.at(0) : *plain, missing);
}

void GraphTest::run_each(const std::function<void()>& check) {
  ASSERT_TRUE(succeeds(build()));
  for (int index = 0; const Descriptor& config : configs_of(describe(), CUDNN_HEUR_MODE_A)) {
    SCOPED_TRACE("configuration " + std::to_string(index++));
    EXPECT_OK(execute(config, nullptr));
    check();
  }
}

cudnnStatus_t GraphTest::execute(const Descriptor& config, Ref missing) {
  Descriptor plan = plan_of(config).finalized();
  if (reloads_plan) {
    constexpr auto kJson = CUDNN_ATTR_EXECUTION_PLAN_JSON_REPRESENTATION;
    std::string json(plan.count(kJson, CUDNN_TYPE_CHAR), 0);
    EXPECT_OK(cudnnBackendGetAttribute(plan.raw(), kJson, CUDNN_TYPE_CHAR, std::ssize(json),
                                       nullptr, json.data()));
    plan = Descriptor(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR)
               .set_array(kJson, CUDNN_TYPE_CHAR, json.size(), json.data())
               .finalized();
  }
  Longs uids;
  std::vector<void*> pointers;
  for (Tensor& each : tensors_) {
    if (&each == missing || (!each.buffer && !each.is_by_value)) continue;
    uids.push_back(each.uid);
    pointers.push_back(each.buffer ? static_cast<void*>(*each.buffer) : &each.host_value);
  }
  // NaN shows any temporary that is read before it is written.
  workspace_bytes_ = plan.get(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE);
  const Buffer workspace(Values(workspace_bytes_ / 4 + 2, NAN));
  const Descriptor pack = pack_of(uids, pointers, workspace);
  if (!new_uids.empty()) {
    pack.set(CUDNN_ATTR_VARIANT_PACK_OVERRIDE_UNIQUE_IDS, new_uids)
        .set_array(CUDNN_ATTR_VARIANT_PACK_OVERRIDE_SHAPES, CUDNN_TYPE_VOID_PTR, 1, &new_dims)
        .set_array(CUDNN_ATTR_VARIANT_PACK_OVERRIDE_STRIDES, CUDNN_TYPE_VOID_PTR, 1, &new_strides);
  }
  pack.finalized();
  const cudnnStatus_t status = cudnnBackendExecute(handle, plan.raw(), pack.raw());
  EXPECT_TRUE(std::isnan(workspace.read().back())) << "the plan wrote past its workspace";
  return status;
}

void GraphTest::clear() {
  operations.clear();
  tensors_.clear();
}

Array GraphTest::read(Ref tensor) {
  const std::vector<uint8_t> memory = tensor->buffer->read_as<uint8_t>();
  return Array::of(tensor->dims, [&](const Longs& index) {
    return load_element(element_of(tensor->layout.type), memory.data(),
                        offset_of(index, tensor->layout.strides));
  });
}

testing::AssertionResult GraphTest::holds(Ref tensor, const Array& expected, double tolerance) {
  const Array actual = read(tensor);
  if (actual.values.size() != expected.values.size()) {
    return testing::AssertionFailure() << "the extents are " << testing::PrintToString(actual.dims);
  }
  double largest = 1;
  for (const double value : expected.values) {
    if (std::isfinite(value)) largest = std::max(largest, std::abs(value));
  }
  for (size_t element = 0; element < actual.values.size(); ++element) {
    const double got = actual.values[element], wanted = expected.values[element];
    if (got == wanted || std::abs(got - wanted) <= tolerance * largest) continue;
    if (std::isnan(got) && std::isnan(wanted)) continue;
    return testing::AssertionFailure()
           << "element " << element << " is " << got << ", not " << wanted << ", in "
           << testing::PrintToString(actual.values);
  }
  return testing::AssertionSuccess();
}

}  // namespace glassdnn::tests
