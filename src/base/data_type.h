#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace glassdnn {

enum class DataType : uint8_t {
  kFloat32,
  kFloat64,
  kFloat16,
  kBFloat16,
  kInt8,
  kUint8,
  kInt32,
  kInt64,
  kBoolean,  // A byte that holds 0 or 1. It counts as an integer.
  kBits,     // A byte that holds eight booleans. Only expressions take it: see problem/bits.h.
};

struct DataTypeTraits {
  std::string_view name;
  int bytes;
  bool is_integer;
  // The first compute capability on which our kernels use tensor cores for it, or 0. For fp32 that
  // means TF32.
  int mma_architecture;
};

// In the order of DataType.
constexpr std::array<DataTypeTraits, 10> kDataTypes{{
    {"fp32", 4, false, 80},
    {"fp64", 8, false, 0},
    {"fp16", 2, false, 75},
    {"bf16", 2, false, 80},
    {"int8", 1, true, 80},
    {"uint8", 1, true, 80},
    {"int32", 4, true, 0},
    {"int64", 8, true, 0},
    {"bool", 1, true, 0},
    {"bits", 1, true, 0},
}};

constexpr const DataTypeTraits& traits_of(DataType type) {
  return kDataTypes[static_cast<size_t>(type)];
}

// Every enumeration that appears in a problem line has a names_of() overload, in value order.
constexpr auto names_of(DataType) {
  std::array<std::string_view, kDataTypes.size()> names;
  for (size_t type = 0; type < names.size(); ++type) names[type] = kDataTypes[type].name;
  return names;
}

template <class Enum>
constexpr std::string_view name_of(Enum value) {
  return names_of(value)[static_cast<size_t>(value)];
}

constexpr int size_of(DataType type) { return traits_of(type).bytes; }
constexpr bool is_integer(DataType type) { return traits_of(type).is_integer; }
// fp16 or bf16.
constexpr bool is_half(DataType type) { return size_of(type) == 2 && !is_integer(type); }

// The type of sums, scaling factors and statistics that go with data of `type`.
constexpr DataType compute_type_of(DataType type) {
  return type == DataType::kFloat64 ? DataType::kFloat64 : DataType::kFloat32;
}

// Element access to host memory. Stores round to nearest, ties to even. Integers saturate,
// and store NaN as 0. A boolean stores all but 0 as 1.
double load_element(DataType type, const void* base, int64_t index);
void store_element(DataType type, void* base, int64_t index, double value);

// What a store and a load make of `value`.
double round_to(DataType type, double value);
int64_t round_to_int64(double value);

}  // namespace glassdnn
