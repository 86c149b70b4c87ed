#include "api/backend/attributes.h"

#include <algorithm>
#include <cstring>

#include "api/handle.h"

namespace glassdnn::api::backend {
namespace {

// How many of `available` elements to write.
size_t writable(const Output& output, size_t available) {
  return output.elements == nullptr ? 0 : std::min(static_cast<size_t>(output.room), available);
}

// Clients size their arrays by one call and trim them by the next.
void report_count(const Output& output, size_t available) {
  const bool only_counts = output.elements == nullptr || output.room == 0;
  store(output.count, only_counts ? available : writable(output, available));
}

}  // namespace

void require_type(std::string_view name, cudnnBackendAttributeType_t given,
                  cudnnBackendAttributeType_t expected) {
  if (given == expected) return;
  fail(Status::kAttributeType, "attributeType is {}, but the elements of {} have type {}",
       static_cast<int>(given), name, static_cast<int>(expected));
}

void require_list(const Input& input, cudnnBackendAttributeType_t expected) {
  require_type(input.name, input.type, expected);
  const int64_t most = expected == CUDNN_TYPE_CHAR                 ? kMaxTextBytes
                       : expected == CUDNN_TYPE_BACKEND_DESCRIPTOR ? kMaxDescriptors
                                                                   : kMaxElements;
  if (input.count <= most) return;
  fail(Status::kOutOfBound, "{} takes at most {} elements, not {}", input.name, most, input.count);
}

void require_single(const Input& input, ElementType element) {
  require_type(input.name, input.type, element.type);
  GLASSDNN_REQUIRE(input.count == 1, "{} takes 1 element, not {}", input.name, input.count);
  if (element.last < 0) return;
  int value = 0;
  std::memcpy(&value, input.elements, sizeof(value));
  if (value != element.first) checked_enum(input.name, value, element.last);
}

void write_elements(const Output& output, cudnnBackendAttributeType_t type, const void* elements,
                    size_t count, size_t element_bytes) {
  if (output.sink != nullptr) return output.sink->take(type, elements, count);
  require_type(output.name, output.type, type);
  if (const size_t written = writable(output, count); written > 0) {
    std::memcpy(output.elements, elements, written * element_bytes);
  }
  report_count(output, count);
}

Ref<State> read_state(const Input& input, int64_t index, const Kind* kind) {
  const Descriptor& descriptor = Descriptor::from(
      input.name, static_cast<const cudnnBackendDescriptor_t*>(input.elements)[index]);
  if (kind != nullptr) descriptor.require_kind(input.name, *kind);
  return descriptor.finalized(input.name);
}

void write_states(const Output& output, std::span<const Ref<State>> states) {
  if (output.sink != nullptr) return output.sink->take(states);
  require_type(output.name, output.type, CUDNN_TYPE_BACKEND_DESCRIPTOR);
  const size_t count = writable(output, states.size());
  const auto target = [&](size_t index) -> Descriptor& {
    cudnnBackendDescriptor_t made = static_cast<cudnnBackendDescriptor_t*>(output.elements)[index];
    if (made == nullptr) {
      fail(Status::kNullPointer, "element {} for {} is null, but must be a created descriptor",
           index, output.name);
    }
    return Descriptor::from(output.name, made);
  };
  for (size_t index = 0; index < count; ++index) {
    target(index).require_kind(output.name, *states[index]->kind);
  }
  for (size_t index = 0; index < count; ++index) target(index).adopt(states[index]);
  report_count(output, states.size());
}

void read(const Input& input, double& value) {
  const bool is_float = input.type == CUDNN_TYPE_FLOAT;
  require_single(input, {is_float ? CUDNN_TYPE_FLOAT : CUDNN_TYPE_DOUBLE});
  value = load_element(is_float ? DataType::kFloat32 : DataType::kFloat64, input.elements, 0);
}

void write(const Output& output, double value) {
  if (output.type == CUDNN_TYPE_FLOAT) {
    const auto single = static_cast<float>(value);
    write_elements(output, CUDNN_TYPE_FLOAT, &single, 1, sizeof(single));
  } else {
    write_elements(output, CUDNN_TYPE_DOUBLE, &value, 1, sizeof(value));
  }
}

void read(const Input& input, Dims& values) {
  require_type(input.name, input.type, CUDNN_TYPE_INT64);
  GLASSDNN_REQUIRE(input.count >= 1 && input.count <= kMaxRank, "{} takes 1 to {} elements, not {}",
                   input.name, kMaxRank, input.count);
  const auto* first = static_cast<const int64_t*>(input.elements);
  values = Dims(first, first + input.count);
}

void write(const Output& output, const Dims& values) {
  write_elements(output, CUDNN_TYPE_INT64, values.begin(), values.size(), sizeof(int64_t));
}

// A null handle is the same as none.
void read(const Input& input, HandleRef& value) {
  read(input, value.handle);
  value.device = value.handle == nullptr ? nullptr : value.handle->device;
}

void write(const Output& output, const HandleRef& value) {
  write_elements(output, CUDNN_TYPE_HANDLE, &value.handle, 1, sizeof(void*));
}

}  // namespace glassdnn::api::backend
