#pragma once

#include <optional>

#include "api/backend/attributes.h"
#include "api/backend/kinds.h"
#include "graph/graph.h"

// What we do not support is refused late, by the heuristics and the engines. Clients take a failure
// there to mean "try something else", but one at any earlier descriptor to mean a fault.

namespace glassdnn::api::backend {

struct TensorState final : State {
  static constexpr const Kind* kKind = &kTensorKind;

  int64_t uid = 0;
  cudnnDataType_t type = CUDNN_DATA_FLOAT;
  Dims dims, strides;
  int64_t alignment = 0;
  bool is_virtual = false;
  bool is_by_value = false;
  int64_t vector_count = 1;
  int64_t vectorized_axis = -1;
  cudnnBackendTensorReordering_t reordering = CUDNN_TENSOR_REORDERING_NONE;
  Ref<TensorState> ragged_offsets;
  int64_t ragged_multiplier = 1;
  // A constant's value is read when the descriptor is finalized, since only then is its type known.
  const void* given_constant = nullptr;
  std::optional<int64_t> constant_bytes;

  void finalize() override;
  // Throws NOT_SUPPORTED for the types and layouts that no engine takes.
  graph::Value value() const;
};

using TensorRef = Ref<TensorState>;

// Absent for null.
graph::Value value_of(const TensorRef& tensor);

Operator operator_of(cudnnPointwiseMode_t mode);

// Whether an error says that we lack something, rather than that the client erred.
bool is_refusal(const Error& error);

// What an operation graph is made of.
struct Operation : State {
  // Throws NOT_SUPPORTED for an operation that we decline.
  virtual graph::Node node() const = 0;
  void finalize() override;

  // The name of an attribute that is set, and that we do not implement.
  std::string_view declined_attribute;

 protected:
  void refuse_declined_attribute(std::string_view feature) const;
};

// A row of an operation that takes any value, and keeps only that it was set.
constexpr Attribute declined(cudnnBackendAttributeName_t id, std::string_view name) {
  return {.id = id,
          .name = name,
          .set =
              [](State& state, const Input& input) {
                static_cast<Operation&>(state).declined_attribute = input.name;
              },
          .get =
              [](const State& /*state*/, const Output& output) {
                if (output.sink == nullptr)
                  fail(Status::kNotSupported, "{} is not supported", output.name);
              }};
}

}  // namespace glassdnn::api::backend
