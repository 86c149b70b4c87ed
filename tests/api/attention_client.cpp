#include "tests/api/attention_client.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <functional>
#include <numeric>
#include <utility>

namespace glassdnn::tests {
namespace {

using enum GraphList::Role;

constexpr auto kPointwise = CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR;
constexpr auto kReduction = CUDNN_BACKEND_OPERATION_REDUCTION_DESCRIPTOR;
constexpr auto kMatmul = CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR;
constexpr auto kReshape = CUDNN_BACKEND_OPERATION_RESHAPE_DESCRIPTOR;
constexpr auto kRng = CUDNN_BACKEND_OPERATION_RNG_DESCRIPTOR;
constexpr auto kFloat = CUDNN_DATA_FLOAT, kInt = CUDNN_DATA_INT32, kBool = CUDNN_DATA_BOOLEAN;
constexpr auto kAdd = CUDNN_POINTWISE_ADD, kSub = CUDNN_POINTWISE_SUB, kMul = CUDNN_POINTWISE_MUL;
constexpr int64_t kBatch = 2, kHeads = 4;
constexpr double kKeep = 0.75;

// Tensors are named by their UIDs.
class Writer {
 public:
  explicit Writer(const AttentionOptions& options) : options_(options) {
    q_ = add(kInput, options.type, {kBatch, kHeads, options.queries, options.size});
    k_ = add(kInput, options.type, {kBatch, options.key_heads, options.size, options.keys}, true);
    scale_ = by_value(0.4);
    if (options.padding) {
      query_lengths_ = lengths(options.queries, options.queries - 2);
      key_lengths_ = lengths(options.keys - 1, options.keys - 4);
    }
    if (options.is_disguised) q_ = apply(kMul, {q_, by_value(1)}, options.type);
  }

  GraphList forward() {
    const int scores = band(modified_scores());
    const int sink = options_.sink ? add(kInput, kFloat, {1, kHeads, 1, 1}) : -1;
    int max = reduce(CUDNN_REDUCE_TENSOR_MAX, scores, rows());
    if (options_.sink) {
      const int of_scores = std::exchange(max, apply(CUDNN_POINTWISE_MAX, {max, sink}));
      if (options_.misdescribes_maxima) list_.tensors[of_scores].dims = dims(scores);
    }
    const auto power = [&](int x) { return apply(CUDNN_POINTWISE_EXP, {apply(kSub, {x, max})}); };
    const int powers = power(scores);
    int sum = reduce(CUDNN_REDUCE_TENSOR_ADD, powers, rows());
    if (options_.sink) sum = apply(kAdd, {sum, power(sink)});
    store(apply(kAdd, {max, apply(CUDNN_POINTWISE_LOG, {sum})}), kFloat);
    int p = apply(CUDNN_POINTWISE_DIV, {powers, sum});
    if (options_.dropout) p = apply(kMul, {apply(kMul, {p, mask()}), by_value(1 / kKeep)});
    list_.tensors[p].type = options_.type;
    const int v =
        add(kInput, options_.type, {kBatch, options_.key_heads, options_.keys, options_.size});
    store(multiply(p, v, {query_lengths_, -1, key_lengths_}), options_.type);
    return list_;
  }

  GraphList backward() {
    const int d_o = add(kInput, options_.type, dims(q_)), o = add(kInput, options_.type, dims(q_));
    const int v = add(kInput, options_.type, dims(k_), true);
    const int stats = add(kInput, kFloat, rows());
    const int kept = options_.dropout ? mask() : -1;
    const int dropout_scale = options_.dropout ? by_value(1 / kKeep) : -1;
    const auto times = [&](int x, int factor) { return factor < 0 ? x : apply(kMul, {x, factor}); };

    const int row_sums = reduce(CUDNN_REDUCE_TENSOR_ADD, times(d_o, o), rows());
    const int delta = times(row_sums, by_value(options_.dropout ? kKeep : 1));
    list_.tensors[delta].role = kScratch;
    if (options_.sink) {
      const Longs heads{1, kHeads, 1, 1};
      const int share =
          apply(CUDNN_POINTWISE_EXP, {apply(kSub, {add(kInput, kFloat, heads), stats})});
      store(reduce(CUDNN_REDUCE_TENSOR_ADD, times(share, row_sums), heads), kFloat);
    }
    const int p = apply(CUDNN_POINTWISE_EXP, {band(apply(kSub, {modified_scores(), stats}))});
    key_gradient(times(times(p, kept), dropout_scale), d_o);
    const int dp = times(multiply(d_o, v, {query_lengths_, key_lengths_, -1}), kept);
    int ds = times(times(apply(kSub, {dp, delta}), p), dropout_scale);
    if (options_.bias) store(reduce(CUDNN_REDUCE_TENSOR_ADD, ds, bias_dims()), kFloat);
    ds = times(ds, scale_);
    key_gradient(ds, q_);
    const int dq = multiply(ds, transpose(k_), {query_lengths_, -1, key_lengths_});
    list_.tensors[dq].role = kScratch;
    store(apply(CUDNN_POINTWISE_IDENTITY, {dq}), options_.type);
    return list_;
  }

 private:
  Longs dims(int tensor) const { return list_.tensors[tensor].dims; }
  Longs rows() const { return {kBatch, kHeads, options_.queries, 1}; }
  Longs bias_dims() const { return {1, kHeads, options_.queries, options_.keys}; }

  int add(GraphList::Role role, cudnnDataType_t type, const Longs& extents,
          bool is_transposed = false, const std::vector<double>& values = {}) {
    list_.tensors.push_back({role, type, extents, is_transposed, values});
    return static_cast<int>(list_.tensors.size()) - 1;
  }
  int by_value(double value, cudnnDataType_t type = kFloat) {
    return add(kByValue, type, {1, 1, 1, 1}, false, {value});
  }
  int lengths(int64_t first, int64_t second) {
    return add(kInput, kInt, {kBatch, 1, 1, 1}, false,
               {static_cast<double>(first), static_cast<double>(second)});
  }
  void store(int tensor, cudnnDataType_t type) {
    list_.tensors[tensor].role = kResult;
    list_.tensors[tensor].type = type;
  }

  int emit(cudnnBackendDescriptorType_t type, int mode, const std::vector<int>& inputs,
           int result) {
    list_.operations.push_back({type, mode, inputs, result});
    return result;
  }
  int apply(cudnnPointwiseMode_t mode, const std::vector<int>& inputs,
            cudnnDataType_t type = kFloat) {
    Longs extents(4, 1);
    for (const int input : inputs) {
      std::ranges::transform(extents, dims(input), extents.begin(), std::ranges::max);
    }
    return emit(kPointwise, mode, inputs, add(kVirtual, type, extents));
  }
  int reduce(cudnnReduceTensorOp_t mode, int x, const Longs& extents) {
    return emit(kReduction, mode, {x}, add(kVirtual, kFloat, extents));
  }
  int multiply(int a, int b, const std::array<int, 3>& overrides) {
    return emit(kMatmul, 0, {a, b, overrides[0], overrides[1], overrides[2]},
                add(kVirtual, kFloat, {kBatch, kHeads, dims(a)[2], dims(b)[3]}));
  }
  int transpose(int x) {
    const Longs old = dims(x);
    return emit(kReshape, 0, {x},
                add(kVirtual, options_.type, {old[0], old[1], old[3], old[2]},
                    !list_.tensors[x].is_transposed));
  }
  int index(int scores, int64_t axis, cudnnDataType_t type = kInt) {
    const int result = apply(CUDNN_POINTWISE_GEN_INDEX, {scores}, type);
    list_.operations.back().axis = axis;
    return result;
  }
  int select(int scores, int condition) {
    return apply(CUDNN_POINTWISE_BINARY_SELECT, {scores, by_value(-HUGE_VAL), condition});
  }

  int mask() {
    const int seed = add(kInput, kInt, {1, 1, 1, 1}, false, {123});
    const Longs extents{kBatch, kHeads, options_.queries, options_.keys};
    const int drawn = add(options_.dumps_mask ? kResult : kVirtual, kFloat, extents);
    return emit(kRng, 0, {seed, by_value(45, CUDNN_DATA_INT64)}, drawn);
  }

  int modified_scores() {
    int s = apply(kMul, {multiply(q_, k_, {query_lengths_, key_lengths_, -1}), scale_});
    if (options_.bias) s = apply(kAdd, {s, add(kInput, kFloat, bias_dims())});
    if (options_.alibi) {
      const int distance = apply(kSub, {index(s, 3), index(s, 2)}, kInt);
      s = apply(kAdd, {s, apply(kMul, {distance, add(kInput, kFloat, {1, kHeads, 1, 1})})});
    }
    if (!options_.padding) return s;
    const int is_query = apply(CUDNN_POINTWISE_CMP_LT, {index(s, 2), query_lengths_}, kBool);
    const int is_key = apply(CUDNN_POINTWISE_CMP_LT, {index(s, 3), key_lengths_}, kBool);
    return select(s, apply(CUDNN_POINTWISE_LOGICAL_AND, {is_query, is_key}, kBool));
  }

  // x + sign * (the keys' length - the queries'), for the bottom-right alignment.
  int along_diagonal(int x, int sign, cudnnDataType_t type) {
    if (!options_.bottom_right) return x;
    const auto length = [&](int given, int64_t extent) {
      return options_.padding ? given : by_value(static_cast<double>(extent), kInt);
    };
    x = apply(sign > 0 ? kAdd : kSub, {x, length(key_lengths_, options_.keys)}, type);
    return apply(sign > 0 ? kSub : kAdd, {x, length(query_lengths_, options_.queries)}, type);
  }

  int band(int s) {
    if (const auto right = options_.right) {
      int last = along_diagonal(index(s, 2), 1, kInt);
      if (*right != 0) last = apply(kAdd, {last, by_value(*right, kInt)}, kInt);
      s = select(s, apply(CUDNN_POINTWISE_CMP_GE, {last, index(s, 3)}, kBool));
    }
    if (const auto left = options_.left) {
      const int reach =
          along_diagonal(apply(kAdd, {index(s, 3, kFloat), by_value(*left)}), -1, kFloat);
      s = select(s, apply(CUDNN_POINTWISE_CMP_GT, {reach, index(s, 2, kFloat)}, kBool));
    }
    return s;
  }

  void key_gradient(int weights, int operand) {
    int result = multiply(transpose(weights), operand, {key_lengths_, -1, query_lengths_});
    if (options_.key_heads != kHeads) {
      result = reduce(CUDNN_REDUCE_TENSOR_ADD, result,
                      {kBatch, options_.key_heads, options_.keys, options_.size});
    }
    store(result, options_.type);
  }

  AttentionOptions options_;
  GraphList list_;
  int q_ = 0, k_ = 0, scale_ = 0, query_lengths_ = -1, key_lengths_ = -1;
};

Descriptor describe_tensor(const GraphList::Tensor& tensor, int64_t uid) {
  const Longs& dims = tensor.dims;
  const int64_t plane = dims[2] * dims[3];
  Longs strides{dims[1] * plane, plane, dims[3], 1};
  if (tensor.is_transposed) strides = {dims[1] * plane, plane, 1, dims[2]};
  if (tensor.has_inner_heads) strides = {dims[1] * plane, dims[3], dims[1] * dims[3], 1};
  return Descriptor(CUDNN_BACKEND_TENSOR_DESCRIPTOR)
      .set(CUDNN_ATTR_TENSOR_UNIQUE_ID, {uid})
      .set(CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, tensor.type)
      .set(CUDNN_ATTR_TENSOR_DIMENSIONS, dims)
      .set(CUDNN_ATTR_TENSOR_STRIDES, strides)
      .set(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, {16})
      .set(CUDNN_ATTR_TENSOR_IS_VIRTUAL, CUDNN_TYPE_BOOLEAN, tensor.role == kVirtual)
      .set(CUDNN_ATTR_TENSOR_IS_BY_VALUE, CUDNN_TYPE_BOOLEAN, tensor.role == kByValue)
      .finalized();
}

Descriptor describe_operation(const GraphList::Operation& operation,
                              const std::vector<Descriptor>& tensors) {
  const Descriptor described(operation.type);
  const auto connect = [&](const std::vector<cudnnBackendAttributeName_t>& inputs,
                           cudnnBackendAttributeName_t result) -> const Descriptor& {
    for (size_t index = 0; index < operation.inputs.size(); ++index) {
      const int input = operation.inputs[index];
      if (input >= 0) described.refer(inputs[index], {tensors[input]});
    }
    return described.refer(result, {tensors[operation.result]});
  };
  if (operation.type == kPointwise) {
    const Descriptor settings = function(static_cast<cudnnPointwiseMode_t>(operation.mode));
    if (operation.axis >= 0) settings.set(CUDNN_ATTR_POINTWISE_AXIS, {operation.axis});
    return connect({CUDNN_ATTR_OPERATION_POINTWISE_XDESC, CUDNN_ATTR_OPERATION_POINTWISE_BDESC,
                    CUDNN_ATTR_OPERATION_POINTWISE_TDESC},
                   CUDNN_ATTR_OPERATION_POINTWISE_YDESC)
        .set(CUDNN_ATTR_OPERATION_POINTWISE_ALPHA1, CUDNN_TYPE_FLOAT, operation.alpha)
        .refer(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, {settings});
  }
  if (operation.type == kReduction) {
    return connect({CUDNN_ATTR_OPERATION_REDUCTION_XDESC}, CUDNN_ATTR_OPERATION_REDUCTION_YDESC)
        .refer(CUDNN_ATTR_OPERATION_REDUCTION_DESC,
               {Descriptor(CUDNN_BACKEND_REDUCTION_DESCRIPTOR)
                    .set(CUDNN_ATTR_REDUCTION_OPERATOR, CUDNN_TYPE_REDUCTION_OPERATOR_TYPE,
                         operation.mode)
                    .set(CUDNN_ATTR_REDUCTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, kFloat)});
  }
  if (operation.type == kMatmul) {
    return connect({CUDNN_ATTR_OPERATION_MATMUL_ADESC, CUDNN_ATTR_OPERATION_MATMUL_BDESC,
                    CUDNN_ATTR_OPERATION_MATMUL_GEMM_M_OVERRIDE_DESC,
                    CUDNN_ATTR_OPERATION_MATMUL_GEMM_N_OVERRIDE_DESC,
                    CUDNN_ATTR_OPERATION_MATMUL_GEMM_K_OVERRIDE_DESC},
                   CUDNN_ATTR_OPERATION_MATMUL_CDESC)
        .refer(CUDNN_ATTR_OPERATION_MATMUL_DESC,
               {Descriptor(CUDNN_BACKEND_MATMUL_DESCRIPTOR)
                    .set(CUDNN_ATTR_MATMUL_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, kFloat)});
  }
  if (operation.type == kReshape) {
    return connect({CUDNN_ATTR_OPERATION_RESHAPE_XDESC}, CUDNN_ATTR_OPERATION_RESHAPE_YDESC);
  }
  return connect({CUDNN_ATTR_OPERATION_RNG_SEED, CUDNN_ATTR_OPERATION_RNG_OFFSET_DESC},
                 CUDNN_ATTR_OPERATION_RNG_YDESC)
      .refer(CUDNN_ATTR_OPERATION_RNG_DESC,
             {Descriptor(CUDNN_BACKEND_RNG_DESCRIPTOR)
                  .set(CUDNN_ATTR_RNG_DISTRIBUTION, CUDNN_TYPE_RNG_DISTRIBUTION,
                       CUDNN_RNG_DISTRIBUTION_BERNOULLI)
                  .set(CUDNN_ATTR_RNG_BERNOULLI_DIST_PROBABILITY, CUDNN_TYPE_DOUBLE, kKeep)});
}

// An input's contents depend on its extents and its place among the inputs alone.
Values contents_of(const GraphList::Tensor& tensor, int place) {
  const auto count = std::reduce(tensor.dims.begin(), tensor.dims.end(), 1L, std::multiplies());
  Values contents(count, NAN);
  for (int index = 0; tensor.role <= kByValue && index < count; ++index) {
    const double value =
        tensor.values.empty() ? std::sin(index * index + place) : tensor.values[index];
    contents[index] = tensor.type == kFloat ? static_cast<float>(value)
                                            : std::bit_cast<float>(static_cast<int32_t>(value));
  }
  if (tensor.type == CUDNN_DATA_INT64) contents.push_back(0);
  return contents;
}

}  // namespace

Descriptor GraphList::describe(cudnnHandle_t handle) const {
  std::vector<Descriptor> described_tensors, described_operations;
  for (const Tensor& tensor : tensors) {
    described_tensors.push_back(describe_tensor(tensor, std::ssize(described_tensors)));
  }
  for (const Operation& operation : operations) {
    described_operations.push_back(describe_operation(operation, described_tensors));
  }
  return graph_of(described_operations, handle);
}

std::vector<Values> GraphList::run(cudnnHandle_t handle, const Descriptor& plan) const {
  std::vector<Values> memory;
  Longs uids;
  std::vector<void*> pointers;
  int inputs = 0;
  for (const Tensor& tensor : tensors) {
    uids.push_back(std::ssize(uids));
    inputs += tensor.role == kInput ? 1 : 0;
    Values& contents = memory.emplace_back(contents_of(tensor, inputs));
    // Lengths and seeds are less aligned than their descriptors say, as some clients' are.
    const int offset = tensor.role == kInput && tensor.type == kInt ? 1 : 0;
    contents.insert(contents.begin(), offset, NAN);
    pointers.push_back(contents.data() + offset);
  }
  std::vector<char> workspace(plan.get(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE), -1);
  EXPECT_OK(cudnnBackendExecute(handle, plan.raw(),
                                pack_of(uids, pointers, workspace.data()).finalized().raw()));
  std::vector<Values> results;
  for (const int64_t uid : uids) {
    if (tensors[uid].role == kResult) results.push_back(memory[uid]);
  }
  return results;
}

GraphList attention_graph(const AttentionOptions& options) {
  Writer writer(options);
  return options.is_backward ? writer.backward() : writer.forward();
}

}  // namespace glassdnn::tests
