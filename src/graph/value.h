#pragma once

#include <memory>
#include <string>

#include "base/tensor.h"

namespace glassdnn::graph {

// A tensor that operations read or write. The UID alone links them.
struct Value {
  enum class Storage : uint8_t {
    kDevice,
    kVirtual,   // Its layout is dense, with the axes in the order of the client's strides.
    kHost,      // Passed by value: one element.
    kConstant,  // One element, known when the graph is built. It has no UID.
  };

  int64_t uid = 0;
  Storage storage = Storage::kDevice;
  Tensor tensor;
  // Stored booleans have one bit each, the lowest bit first, or else a byte.
  bool is_bits = false;
  // If not null, batch entry b starts offsets[b] * ragged_multiplier elements into the data, and
  // ends where the next one starts. The stride of axis 0 then means nothing.
  std::shared_ptr<const Value> ragged_offsets = nullptr;
  int64_t ragged_multiplier = 1;
  // A ragged tensor's strides as the client gave them. `tensor` drops those of axes of extent 1,
  // which a sample that passes the extent needs.
  Dims ragged_strides{};
  // A vectorized tensor keeps this many neighbours along axis 1 together. The extent of that axis
  // counts scalars, and every stride counts vectors.
  int lanes = 1;
  // A constant's value, in the form of a scalar of its type: see int64_scalar().
  double number = 0;

  bool present() const { return tensor.present(); }
  bool is_virtual() const { return storage == Storage::kVirtual; }
  bool is_host() const { return storage == Storage::kHost; }
  bool is_device() const { return storage == Storage::kDevice; }
  bool is_constant() const { return storage == Storage::kConstant; }
  DataType type() const { return tensor.type(); }
  const Dims& dims() const { return tensor.dims(); }
  bool operator==(const Value& other) const;
};

Value constant(double number, DataType type = DataType::kFloat32);

// The number that a constant stands for, whatever its type.
double number_of(const Value& constant);

// As in "tensor 7 (virtual fp32:2x3)".
std::string to_string(const Value& value);

// With a last extent of 1.
Dims row_dims(Dims dims);

}  // namespace glassdnn::graph
