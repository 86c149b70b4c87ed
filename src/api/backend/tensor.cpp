#include <algorithm>

#include "api/backend/operation.h"
#include "api/data_types.h"

namespace glassdnn::api::backend {
namespace {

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
  return graph::dense_in_order(type, dims, graph::axis_order(dims, state.strides));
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
  refuse_if(state.is_by_value && state.dims.product() > 1,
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
  layout_of(*this, DataType::kFloat32);
}

graph::Value TensorState::value() const {
  const auto own_type = find_graph_type(type);
  if (!own_type) refuse_graph_type(format("tensor {}", uid), type);
  require_known_layout(*this);
  using Storage = graph::Value::Storage;
  graph::Value result{.uid = uid, .tensor = layout_of(*this, *own_type)};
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
  }
  result.lanes = static_cast<int>(vector_count);
  return result;
}

graph::Value value_of(const TensorRef& tensor) { return tensor ? tensor->value() : graph::Value(); }

}  // namespace glassdnn::api::backend
