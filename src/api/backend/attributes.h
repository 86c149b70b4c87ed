#pragma once

#include <functional>
#include <vector>

#include "api/backend/descriptor.h"

// The rows of attribute tables. A row names a member of the state, and the member's C++ type
// chooses the read() and write() that check and convert the client's elements.
//
// Every state needs a name of its own, even in an unnamed namespace: GCC 12 merges the rows of two
// members that are spelled alike.

namespace glassdnn {
class Device;
}

namespace glassdnn::api::backend {

// The cudnnBackendAttributeType_t of a plain element, and for an enumeration its range.
struct ElementType {
  cudnnBackendAttributeType_t type;
  int last = -1;
  int first = 0;
};

constexpr ElementType element_type(int64_t) { return {CUDNN_TYPE_INT64}; }
constexpr ElementType element_type(int32_t) { return {CUDNN_TYPE_INT32}; }
constexpr ElementType element_type(char) { return {CUDNN_TYPE_CHAR}; }
constexpr ElementType element_type(void*) { return {CUDNN_TYPE_VOID_PTR}; }
constexpr ElementType element_type(cudnnHandle_t) { return {CUDNN_TYPE_HANDLE}; }
constexpr ElementType element_type(bool) { return {CUDNN_TYPE_BOOLEAN}; }
constexpr ElementType element_type(cudnnDataType_t) {
  return {CUDNN_TYPE_DATA_TYPE, CUDNN_DATA_FP8_E5M3};
}
constexpr ElementType element_type(cudnnConvolutionMode_t) {
  return {CUDNN_TYPE_CONVOLUTION_MODE, CUDNN_CROSS_CORRELATION};
}
constexpr ElementType element_type(cudnnNanPropagation_t) {
  return {CUDNN_TYPE_NAN_PROPOGATION, CUDNN_PROPAGATE_NAN};
}
constexpr ElementType element_type(cudnnPointwiseMode_t) {
  return {CUDNN_TYPE_POINTWISE_MODE, CUDNN_POINTWISE_BINARY_SELECT};
}
constexpr ElementType element_type(cudnnReduceTensorOp_t) {
  return {CUDNN_TYPE_REDUCTION_OPERATOR_TYPE, CUDNN_REDUCE_TENSOR_MUL_NO_ZEROS};
}
constexpr ElementType element_type(cudnnGenStatsMode_t) {
  return {CUDNN_TYPE_GENSTATS_MODE, CUDNN_GENSTATS_SUM_SQSUM};
}
constexpr ElementType element_type(cudnnBnFinalizeStatsMode_t) {
  return {CUDNN_TYPE_BN_FINALIZE_STATS_MODE, CUDNN_BN_FINALIZE_STATISTICS_INFERENCE};
}
constexpr ElementType element_type(cudnnResampleMode_t) {
  return {CUDNN_TYPE_RESAMPLE_MODE, CUDNN_RESAMPLE_AVGPOOL_EXCLUDE_PADDING};
}
constexpr ElementType element_type(cudnnPaddingMode_t) {
  return {CUDNN_TYPE_PADDING_MODE, CUDNN_EDGE_VAL_PAD};
}
constexpr ElementType element_type(cudnnBackendNormMode_t) {
  return {CUDNN_TYPE_NORM_MODE, CUDNN_ADA_LAYER_NORM};
}
constexpr ElementType element_type(cudnnBackendNormFwdPhase_t) {
  return {CUDNN_TYPE_NORM_FWD_PHASE, CUDNN_NORM_FWD_TRAINING};
}
constexpr ElementType element_type(cudnnRngDistribution_t) {
  return {CUDNN_TYPE_RNG_DISTRIBUTION, CUDNN_RNG_DISTRIBUTION_NORMAL};
}
constexpr ElementType element_type(cudnnBackendTensorReordering_t) {
  return {CUDNN_TYPE_TENSOR_REORDERING_MODE, CUDNN_TENSOR_REORDERING_F8_128x4};
}
constexpr ElementType element_type(cudnnBackendReshapeMode_t) {
  return {CUDNN_TYPE_RESHAPE_MODE, CUDNN_RESHAPE_LOGICAL};
}
constexpr ElementType element_type(cudnnBackendOperationGraphMode_t) {
  return {CUDNN_TYPE_OPERATIONGRAPH_MODE, CUDNN_OPERATIONGRAPH_MODE_UNIFIED_SDPA_BWD,
          CUDNN_OPERATIONGRAPH_MODE_AUTO};
}
constexpr ElementType element_type(cudnnCudaGraphRetention_t) {
  return {CUDNN_TYPE_CUDA_GRAPH_RETENTION, CUDNN_CUDA_GRAPH_RETENTION_NONE};
}
constexpr ElementType element_type(cudnnBackendHeurMode_t) {
  return {CUDNN_TYPE_HEUR_MODE, CUDNN_HEUR_MODES_COUNT - 1};
}
constexpr ElementType element_type(cudnnBackendKnobType_t) {
  return {CUDNN_TYPE_KNOB_TYPE, CUDNN_KNOB_TYPE_COUNTS - 1};
}
constexpr ElementType element_type(cudnnBackendNumericalNote_t) {
  return {CUDNN_TYPE_NUMERICAL_NOTE};
}
constexpr ElementType element_type(cudnnBackendBehaviorNote_t) {
  return {CUDNN_TYPE_BEHAVIOR_NOTE};
}

template <class T>
concept Plain = std::is_scalar_v<T> && !std::is_floating_point_v<T>;

// Far above real use. They bound the time and the stack that a graph or a stored plan can take.
constexpr int64_t kMaxDescriptors = 2048;
constexpr int64_t kMaxElements = 16384;
constexpr int64_t kMaxTextBytes = 16 << 20;

// A handle's device is noted when the attribute is set, because the handle may die before we do.
struct HandleRef {
  cudnnHandle_t handle = nullptr;
  Device* device = nullptr;
};

void require_type(std::string_view name, cudnnBackendAttributeType_t given,
                  cudnnBackendAttributeType_t expected);
void require_list(const Input& input, cudnnBackendAttributeType_t expected);
void require_single(const Input& input, ElementType element);
void write_elements(const Output& output, cudnnBackendAttributeType_t type, const void* elements,
                    size_t count, size_t element_bytes);
// `kind` may be null for any.
Ref<State> read_state(const Input& input, int64_t index, const Kind* kind);
// Fills the descriptors that the client made, or none of them.
void write_states(const Output& output, std::span<const Ref<State>> states);

void read(const Input& input, double& value);  // From FLOAT or DOUBLE.
void write(const Output& output, double value);
void read(const Input& input, Dims& values);
void write(const Output& output, const Dims& values);
void read(const Input& input, HandleRef& value);
void write(const Output& output, const HandleRef& value);

template <Plain T>
void read(const Input& input, T& value) {
  require_single(input, element_type(T{}));
  if constexpr (std::is_same_v<T, bool>) {
    value = *static_cast<const uint8_t*>(input.elements) != 0;
  } else {
    value = *static_cast<const T*>(input.elements);
  }
}

template <Plain T>
void write(const Output& output, const T& value) {
  write_elements(output, element_type(T{}).type, &value, 1, sizeof(T));
}

template <Plain T, class Allocator>
void read(const Input& input, std::vector<T, Allocator>& values) {
  require_list(input, element_type(T{}).type);
  const auto* first = static_cast<const T*>(input.elements);
  values.assign(first, first + input.count);
}

template <Plain T, class Allocator>
void write(const Output& output, const std::vector<T, Allocator>& values) {
  write_elements(output, element_type(T{}).type, values.data(), values.size(), sizeof(T));
}

// A state that others refer to names its kind in kKind. Plain State stands for any kind.
template <class Derived>
Ref<Derived> read_ref(const Input& input, int64_t index) {
  const Kind* kind = nullptr;
  if constexpr (!std::is_same_v<Derived, State>) kind = Derived::kKind;
  return std::static_pointer_cast<const Derived>(read_state(input, index, kind));
}

template <class Derived>
void read(const Input& input, Ref<Derived>& value) {
  require_single(input, {CUDNN_TYPE_BACKEND_DESCRIPTOR});
  value = read_ref<Derived>(input, 0);
}

template <class Derived>
void write(const Output& output, const Ref<Derived>& value) {
  const Ref<State> state = value;
  write_states(output, {&state, state ? 1U : 0U});
}

template <class Derived>
void read(const Input& input, std::vector<Ref<Derived>>& values) {
  require_list(input, CUDNN_TYPE_BACKEND_DESCRIPTOR);
  std::vector<Ref<Derived>> states;
  states.reserve(input.count);
  for (int64_t index = 0; index < input.count; ++index) {
    states.push_back(read_ref<Derived>(input, index));
  }
  values = std::move(states);
}

template <class Derived>
void write(const Output& output, const std::vector<Ref<Derived>>& values) {
  write_states(output, std::vector<Ref<State>>(values.begin(), values.end()));
}

template <class Owner, class Member>
Owner owner_of(Member Owner::*);

// Read-only, from a data member or a const member function.
template <auto kMember>
constexpr Attribute result(cudnnBackendAttributeName_t id, std::string_view name) {
  using Owner = decltype(owner_of(kMember));
  return {.id = id, .name = name, .get = [](const State& state, const Output& output) {
            write(output, std::invoke(kMember, static_cast<const Owner&>(state)));
          }};
}

template <auto kMember>
constexpr Attribute optional(cudnnBackendAttributeName_t id, std::string_view name) {
  using Owner = decltype(owner_of(kMember));
  Attribute attribute = result<kMember>(id, name);
  attribute.set = [](State& state, const Input& input) {
    read(input, static_cast<Owner&>(state).*kMember);
  };
  return attribute;
}

template <auto kMember>
constexpr Attribute required(cudnnBackendAttributeName_t id, std::string_view name) {
  Attribute attribute = optional<kMember>(id, name);
  attribute.is_required = true;
  return attribute;
}

// Set through one member, and read through another.
template <auto kGiven, auto kResult>
constexpr Attribute rebuilt(cudnnBackendAttributeName_t id, std::string_view name) {
  Attribute attribute = optional<kGiven>(id, name);
  attribute.get = result<kResult>(id, name).get;
  return attribute;
}

// A read-only list that is always empty.
template <class Element>
constexpr Attribute empty_list(cudnnBackendAttributeName_t id, std::string_view name) {
  return {.id = id, .name = name, .get = [](const State& /*state*/, const Output& output) {
            write(output, std::vector<Element>());
          }};
}

constexpr Attribute not_supported(cudnnBackendAttributeName_t id, std::string_view name) {
  return {id, name};
}

}  // namespace glassdnn::api::backend

// The two arguments of a row, from the part of the attribute's name after CUDNN_ATTR_.
#define GLASSDNN_ATTR(suffix) CUDNN_ATTR_##suffix, "CUDNN_ATTR_" #suffix
// The first two arguments of kind_of().
#define GLASSDNN_KIND(name) CUDNN_BACKEND_##name##_DESCRIPTOR, #name
