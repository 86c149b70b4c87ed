#include "graph/value.h"

#include <algorithm>
#include <bit>

#include "base/error.h"

namespace glassdnn::graph {

bool Value::operator==(const Value& other) const {
  const bool same_offsets = ragged_offsets && other.ragged_offsets
                                ? *ragged_offsets == *other.ragged_offsets
                                : ragged_offsets == other.ragged_offsets;
  return uid == other.uid && storage == other.storage && tensor == other.tensor && same_offsets &&
         ragged_multiplier == other.ragged_multiplier && is_bits == other.is_bits &&
         lanes == other.lanes &&
         std::bit_cast<int64_t>(number) == std::bit_cast<int64_t>(other.number);
}

Value constant(double number, DataType type) {
  return {.storage = Value::Storage::kConstant, .tensor = Tensor(type, {1}, {1}), .number = number};
}

double number_of(const Value& constant) {
  if (constant.type() != DataType::kInt64) return constant.number;
  return static_cast<double>(std::bit_cast<int64_t>(constant.number));
}

std::string to_string(const Value& value) {
  if (value.is_constant()) return format("the constant {}", number_of(value));
  const char* kind = value.is_virtual()     ? "virtual "
                     : value.is_host()      ? "by-value "
                     : value.ragged_offsets ? "ragged "
                                            : "";
  return format("tensor {} ({}{})", value.uid, kind, to_string(value.tensor));
}

Dims row_dims(Dims dims) {
  dims[dims.size() - 1] = 1;
  return dims;
}

}  // namespace glassdnn::graph
