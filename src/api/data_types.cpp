#include "api/data_types.h"

#include "api/arguments.h"

namespace glassdnn::api {
namespace {

struct TypeFacts {
  std::string_view name;
  int bits;
};

// By the value of cudnnDataType_t. The elements of a vectorized type are its scalars.
constexpr std::array<TypeFacts, CUDNN_DATA_FP8_E5M3 + 1> kTypes{{
    {"FLOAT", 32},         {"DOUBLE", 64},      {"HALF", 16},
    {"INT8", 8},           {"INT32", 32},       {"INT8x4", 8},
    {"UINT8", 8},          {"UINT8x4", 8},      {"INT8x32", 8},
    {"BFLOAT16", 16},      {"INT64", 64},       {"BOOLEAN", 1},
    {"FP8_E4M3", 8},       {"FP8_E5M2", 8},     {"FAST_FLOAT_FOR_FP8", 32},
    {"FP8_E8M0", 8},       {"FP4_E2M1", 4},     {"INT4", 4},
    {"UINT4", 4},          {"UINT32", 32},      {"COMPLEX_FP32", 64},
    {"COMPLEX_FP64", 128}, {"BYTE_BOOLEAN", 8}, {"FP8_E5M3", 8},
}};

}  // namespace

cudnnDataType_t checked_type(std::string_view name, cudnnDataType_t type) {
  return checked_enum(name, type, CUDNN_DATA_FP8_E5M3);
}

int bits_of(cudnnDataType_t type) { return kTypes[type].bits; }

std::string_view name_of_type(cudnnDataType_t type) { return kTypes[type].name; }

int lanes_of(cudnnDataType_t type) {
  if (type == CUDNN_DATA_INT8x32) return 32;
  return type == CUDNN_DATA_INT8x4 || type == CUDNN_DATA_UINT8x4 ? 4 : 1;
}

cudnnDataType_t type_for_format(cudnnDataType_t type, cudnnTensorFormat_t format) {
  const bool is_vector = format == CUDNN_TENSOR_NCHW_VECT_C;
  const auto scalar = find_scalar_type(type);
  if (is_vector == (lanes_of(type) > 1)) return type;
  if (scalar == DataType::kInt8) return is_vector ? CUDNN_DATA_INT8x4 : CUDNN_DATA_INT8;
  if (scalar == DataType::kUint8) return is_vector ? CUDNN_DATA_UINT8x4 : CUDNN_DATA_UINT8;
  return type;
}

std::optional<DataType> find_scalar_type(cudnnDataType_t type) {
  switch (type) {
    case CUDNN_DATA_FLOAT:
      return DataType::kFloat32;
    case CUDNN_DATA_DOUBLE:
      return DataType::kFloat64;
    case CUDNN_DATA_HALF:
      return DataType::kFloat16;
    case CUDNN_DATA_BFLOAT16:
      return DataType::kBFloat16;
    case CUDNN_DATA_INT8:
    case CUDNN_DATA_INT8x4:
    case CUDNN_DATA_INT8x32:
      return DataType::kInt8;
    case CUDNN_DATA_UINT8:
    case CUDNN_DATA_UINT8x4:
      return DataType::kUint8;
    case CUDNN_DATA_INT32:
      return DataType::kInt32;
    default:
      return std::nullopt;
  }
}

void refuse_type(std::string_view name, cudnnDataType_t type) {
  fail(Status::kUnsupportedDataType, "{} has type CUDNN_DATA_{}, which this call does not support",
       name, kTypes[type].name);
}

DataType supported_type(std::string_view name, cudnnDataType_t type) {
  if (const auto found = find_scalar_type(type); found && !is_integer(*found)) return *found;
  fail(Status::kUnsupportedDataType,
       "{} has type CUDNN_DATA_{}, but only FLOAT, DOUBLE, HALF and BFLOAT16 are supported", name,
       kTypes[type].name);
}

std::optional<DataType> find_graph_type(cudnnDataType_t type) {
  if (type == CUDNN_DATA_INT64) return DataType::kInt64;
  if (type == CUDNN_DATA_BOOLEAN || type == CUDNN_DATA_BYTE_BOOLEAN) return DataType::kBoolean;
  return find_scalar_type(type);
}

void refuse_graph_type(std::string_view name, cudnnDataType_t type) {
  const bool is_narrow_float =
      (type >= CUDNN_DATA_FP8_E4M3 && type <= CUDNN_DATA_FP4_E2M1) || type == CUDNN_DATA_FP8_E5M3;
  fail(Status::kUnsupportedDataType, "{} has type CUDNN_DATA_{}, but {} types are not supported",
       name, kTypes[type].name,
       is_narrow_float ? "FP8, FP4 and block-scaled" : "4-bit, unsigned 32-bit and complex");
}

DataType graph_type(std::string_view name, cudnnDataType_t type) {
  if (const auto found = find_graph_type(type)) return *found;
  refuse_graph_type(name, type);
}

void require_compute_type(std::string_view name, cudnnDataType_t type, DataType data) {
  const DataType asked = supported_type(name, type);
  if (size_of(asked) > size_of(compute_type_of(data))) {
    fail(Status::kUnsupportedDataType, "{} asks for {} arithmetic, but {} data is computed in {}",
         name, name_of(asked), name_of(data), name_of(compute_type_of(data)));
  }
}

}  // namespace glassdnn::api
