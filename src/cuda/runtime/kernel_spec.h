#pragma once

#include <string>
#include <variant>
#include <vector>

#include "base/data_type.h"

namespace glassdnn::cuda {

// The name that device/types.cuh has for `type`.
std::string_view device_type_of(DataType type);

// Names one kernel: an extern "C" function of a source file, and the macros it is compiled with.
class KernelSpec {
 public:
  struct Field {
    std::string_view name;
    std::variant<int, std::string_view> value;
  };

  // `file` is relative to src/, as are the paths that device code includes.
  KernelSpec(std::string file, std::string function)
      : file_(std::move(file)), function_(std::move(function)) {}

  // Defines a macro. Booleans become 0 or 1, and a DataType the type of device/types.cuh.
  KernelSpec& with(std::string_view macro, std::string_view value);
  KernelSpec& with(std::string_view macro, int64_t value);
  KernelSpec& with(std::string_view macro, DataType type);
  // Defines a macro as the designated initializer of a struct that host and device code share. The
  // compiler checks the fields' names and order. An enumerator is given by its name.
  KernelSpec& with_fields(std::string_view macro, std::initializer_list<Field> fields);
  // Another function of the same compilation.
  KernelSpec sibling(std::string function) const;

  const std::string& file() const { return file_; }
  const std::string& function() const { return function_; }
  // As in "TILE=128".
  const std::vector<std::string>& definitions() const { return definitions_; }
  // The file and the definitions.
  std::string compilation() const;

 private:
  std::string file_;
  std::string function_;
  std::vector<std::string> definitions_;
};

}  // namespace glassdnn::cuda
