#include "cuda/runtime/kernel_spec.h"

#include "base/format.h"

namespace glassdnn::cuda {

std::string_view device_type_of(DataType type) {
  constexpr std::array<std::string_view, kDataTypes.size()> kDeviceTypes{
      "float", "double", "Half", "BFloat16", "i8", "u8", "int", "i64", "bool", "Bit"};
  return kDeviceTypes.at(static_cast<size_t>(type));
}

KernelSpec& KernelSpec::with(std::string_view macro, std::string_view value) {
  definitions_.push_back(format("{}={}", macro, value));
  return *this;
}

KernelSpec& KernelSpec::with(std::string_view macro, int64_t value) {
  return with(macro, std::to_string(value));
}

KernelSpec& KernelSpec::with(std::string_view macro, DataType type) {
  return with(macro, device_type_of(type));
}

KernelSpec& KernelSpec::with_fields(std::string_view macro, std::initializer_list<Field> fields) {
  std::string list;
  for (const Field& field : fields) {
    list += format("{}.{}=", list.empty() ? "" : ",", field.name);
    list += std::visit([](auto value) { return format("{}", value); }, field.value);
  }
  return with(macro, "{" + list + "}");
}

KernelSpec KernelSpec::sibling(std::string function) const {
  KernelSpec other = *this;
  other.function_ = std::move(function);
  return other;
}

std::string KernelSpec::compilation() const {
  std::string text = file_;
  for (const std::string& definition : definitions_) text += " " + definition;
  return text;
}

}  // namespace glassdnn::cuda
