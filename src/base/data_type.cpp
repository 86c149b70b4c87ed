#include "base/data_type.h"

#include <Eigen/Core>
#include <algorithm>
#include <cmath>
#include <limits>

namespace glassdnn {
namespace {

template <class Integer>
Integer saturated(double value) {
  using Limits = std::numeric_limits<Integer>;
  if (std::isnan(value)) return 0;
  if (value >= static_cast<double>(Limits::max())) return Limits::max();
  return static_cast<Integer>(std::nearbyint(std::max<double>(value, Limits::min())));
}

}  // namespace

double load_element(DataType type, const void* base, int64_t index) {
  switch (type) {
    case DataType::kFloat64:
      return static_cast<const double*>(base)[index];
    case DataType::kFloat16:
      return static_cast<float>(static_cast<const Eigen::half*>(base)[index]);
    case DataType::kBFloat16:
      return static_cast<float>(static_cast<const Eigen::bfloat16*>(base)[index]);
    case DataType::kInt8:
      return static_cast<const int8_t*>(base)[index];
    case DataType::kUint8:
    case DataType::kBits:
      return static_cast<const uint8_t*>(base)[index];
    case DataType::kInt32:
      return static_cast<const int32_t*>(base)[index];
    case DataType::kInt64:
      return static_cast<double>(static_cast<const int64_t*>(base)[index]);
    case DataType::kBoolean:
      return static_cast<const uint8_t*>(base)[index] != 0 ? 1 : 0;
    case DataType::kFloat32:
      break;
  }
  return static_cast<const float*>(base)[index];
}

void store_element(DataType type, void* base, int64_t index, double value) {
  const auto single = static_cast<float>(value);
  switch (type) {
    case DataType::kFloat64:
      static_cast<double*>(base)[index] = value;
      break;
    case DataType::kFloat16:
      static_cast<Eigen::half*>(base)[index] = Eigen::half(single);
      break;
    case DataType::kBFloat16:
      static_cast<Eigen::bfloat16*>(base)[index] = Eigen::bfloat16(single);
      break;
    case DataType::kInt8:
      static_cast<int8_t*>(base)[index] = saturated<int8_t>(value);
      break;
    case DataType::kUint8:
    case DataType::kBits:
      static_cast<uint8_t*>(base)[index] = saturated<uint8_t>(value);
      break;
    case DataType::kInt32:
      static_cast<int32_t*>(base)[index] = saturated<int32_t>(value);
      break;
    case DataType::kInt64:
      static_cast<int64_t*>(base)[index] = saturated<int64_t>(value);
      break;
    case DataType::kBoolean:
      static_cast<uint8_t*>(base)[index] = value != 0 ? 1 : 0;
      break;
    case DataType::kFloat32:
      static_cast<float*>(base)[index] = single;
      break;
  }
}

double round_to(DataType type, double value) {
  alignas(double) std::array<std::byte, sizeof(double)> element{};
  store_element(type, element.data(), 0, value);
  return load_element(type, element.data(), 0);
}

int64_t round_to_int64(double value) { return saturated<int64_t>(value); }

}  // namespace glassdnn
