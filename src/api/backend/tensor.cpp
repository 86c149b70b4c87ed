#include <algorithm>
#include <cstring>
#include <utility>

#include "api/backend/operation.h"
#include "api/data_types.h"
#include "base/math.h"

namespace glassdnn::api::backend {
namespace {

// Clients pass a pointer to the value. A GraphRecord holds its bytes instead, as an INT64.
void set_constant(State& state, const Input& input) {
  auto& tensor = static_cast<TensorState&>(state);
  if (input.type == CUDNN_TYPE_INT64) {
    int64_t bytes = 0;
    read(input, bytes);
    tensor.constant_bytes = bytes;
    return;
  }
  void* value = nullptr;
  read(input, value);
  tensor.given_constant = non_null(input.name, value);
}

void get_constant(const State& state, const Output& output) {
  const std::optional<int64_t>& bytes = static_cast<const TensorState&>(state).constant_bytes;
  const void* value = bytes ? &*bytes : nullptr;
  if (output.sink == nullptr) {
    write_elements(output, CUDNN_TYPE_VOID_PTR, static_cast<const void*>(&value), 1, sizeof(value));
  } else if (bytes) {
    write(output, *bytes);
  }
}

constexpr std::array kAttributes{
    required<&TensorState::uid>(GLASSDNN_ATTR(TENSOR_UNIQUE_ID)),
    required<&TensorState::type>(GLASSDNN_ATTR(TENSOR_DATA_TYPE)),
    required<&TensorState::dims>(GLASSDNN_ATTR(TENSOR_DIMENSIONS)),
    required<&TensorState::strides>(GLASSDNN_ATTR(TENSOR_STRIDES)),
    required<&TensorState::alignment>(GLASSDNN_ATTR(TENSOR_BYTE_ALIGNMENT)),
    optional<&TensorState::is_virtual>(GLASSDNN_ATTR(TENSOR_IS_VIRTUAL)),
    optional<&TensorState::is_by_value>(GLASSDNN_ATTR(TENSOR_IS_BY_VALUE)),
    optional<&TensorState::vector_count>(GLASSDNN_ATTR(TENSOR_VECTOR_COUNT)),
    optional<&TensorState::vectorized_axis>(GLASSDNN_ATTR(TENSOR_VECTORIZED_DIMENSION)),
    optional<&TensorState::reordering>(GLASSDNN_ATTR(TENSOR_REORDERING_MODE)),
    optional<&TensorState::ragged_offsets>(GLASSDNN_ATTR(TENSOR_RAGGED_OFFSET_DESC)),
    optional<&TensorState::ragged_multiplier>(GLASSDNN_ATTR(TENSOR_RAGGED_OFFSET_MULTIPLIER)),
    Attribute{GLASSDNN_ATTR(TENSOR_CONSTANT_VALUE), false, set_constant, get_constant},
};

// Throws if the extents or strides are invalid. The strides of a virtual tensor may overlap, and
// give only the order of its axes.
Tensor layout_of(const TensorState& state, DataType type) {
  Dims dims = state.dims;
  if (state.vector_count > 1 && state.vectorized_axis == 1) {
    const bool overflows = __builtin_mul_overflow(dims[1], state.vector_count, &dims[1]);
    GLASSDNN_REQUIRE(!overflows, "tensor {} has a vector count of {}", state.uid,
                     state.vector_count);
  }
  if (!state.is_virtual) return {type, dims, state.strides, state.alignment};
  return dense_in_order(type, dims, axis_order(dims, state.strides));
}

// cudnnReorderFilterAndBias only copies, so an INT8x32 reordering changes nothing.
void require_known_layout(const TensorState& state) {
  const auto refuse_if = [&](bool condition, std::string_view what) {
    if (!condition) return;
    fail(Status::kUnsupportedLayout, "tensor {} {}, which is not supported", state.uid, what);
  };
  refuse_if(state.reordering == CUDNN_TENSOR_REORDERING_F8_128x4, "holds block scales");
  refuse_if(state.reordering == CUDNN_TENSOR_REORDERING_F16x16 && !state.is_virtual,
            "is stored in the F16x16 order");
  refuse_if((state.is_by_value || state.constant_bytes) && state.dims.product() > 1,
            "is passed by value with more than one element");
  refuse_if(lanes_of(state.type) > state.vector_count, "has a vector type but no vector count");
  refuse_if(state.vector_count > 1 && (state.vectorized_axis != 1 || state.ragged_offsets),
            "is vectorized, and either ragged or not along its channels");
}

// A single number, or an integer for each sample. NVIDIA's front end declares 16 bytes of alignment
// for every tensor, but its clients keep these side by side, such as a seed and its offset.
bool is_read_by_element(const Tensor& tensor) {
  const bool is_index = tensor.type() == DataType::kInt32 || tensor.type() == DataType::kInt64;
  return tensor.elements() == (is_index ? tensor.dim(0) : 1);
}

}  // namespace

constexpr Kind kTensorKind = kind_of<TensorState>(GLASSDNN_KIND(TENSOR), kAttributes);

void TensorState::finalize() {
  GLASSDNN_REQUIRE(dims.size() == strides.size(),
                   "tensor {}'s dimensions {} and strides {} differ in rank", uid, to_string(dims),
                   to_string(strides));
  GLASSDNN_REQUIRE(alignment > 0, "tensor {} has an alignment of {} bytes", uid, alignment);
  GLASSDNN_REQUIRE(vector_count > 0 && vector_count <= INT16_MAX && vectorized_axis < dims.size(),
                   "tensor {} has a vector count of {} on axis {}", uid, vector_count,
                   vectorized_axis);
  GLASSDNN_REQUIRE(!is_virtual || !is_by_value, "tensor {} is both virtual and by value", uid);
  GLASSDNN_REQUIRE(!ragged_offsets || !ragged_offsets->ragged_offsets,
                   "the ragged offsets of tensor {} are ragged themselves", uid);
  GLASSDNN_REQUIRE(ragged_multiplier == 1 ||
                       (ragged_offsets && ragged_multiplier > 1 && ragged_multiplier <= INT32_MAX),
                   "tensor {} has a ragged multiplier of {}, and {} offsets", uid,
                   ragged_multiplier, ragged_offsets ? "has" : "no");
  layout_of(*this, DataType::kFloat32);
  if (given_constant == nullptr) return;
  GLASSDNN_REQUIRE(!is_virtual, "tensor {} is both virtual and a constant", uid);
  int64_t bytes = 0;
  std::memcpy(&bytes, std::exchange(given_constant, nullptr),
              std::min<size_t>(ceil_div(bits_of(type), 8), sizeof(bytes)));
  constant_bytes = bytes;
}

graph::Value TensorState::value() const {
  const auto own_type = find_graph_type(type);
  if (!own_type) refuse_graph_type(format("tensor {}", uid), type);
  require_known_layout(*this);
  using Storage = graph::Value::Storage;
  graph::Value result{.uid = uid, .tensor = layout_of(*this, *own_type)};
  if (constant_bytes) {
    result.storage = Storage::kConstant;
    result.number = *own_type == DataType::kInt64 ? int64_scalar(*constant_bytes)
                                                  : load_element(*own_type, &*constant_bytes, 0);
    return result;
  }
  if (is_virtual || is_by_value) {
    result.storage = is_virtual ? Storage::kVirtual : Storage::kHost;
    return result;
  }
  if (is_read_by_element(result.tensor)) {
    result.tensor = result.tensor.with_alignment(
        std::min<int>(result.tensor.alignment(), size_of(result.type())));
  }
  if (ragged_offsets) {
    result.ragged_offsets = std::make_shared<graph::Value>(ragged_offsets->value());
    result.ragged_strides = strides;
    result.ragged_multiplier = ragged_multiplier;
  }
  result.is_bits = type == CUDNN_DATA_BOOLEAN;
  result.lanes = static_cast<int>(vector_count);
  return result;
}

graph::Value value_of(const TensorRef& tensor) { return tensor ? tensor->value() : graph::Value(); }

}  // namespace glassdnn::api::backend
