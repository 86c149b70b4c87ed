#include "problem/fields.h"

#include <climits>

#include "base/error.h"

namespace glassdnn {

void require_aligned(std::string_view name, const Tensor& tensor) {
  GLASSDNN_REQUIRE(tensor.present(), "{} is missing", name);
  if (tensor.alignment() < size_of(tensor.type())) {
    fail(Status::kMisalignedPointer, "{} is aligned to {} bytes, but {} needs {}", name,
         tensor.alignment(), name_of(tensor.type()), size_of(tensor.type()));
  }
}

void require_distinct_elements(std::string_view name, const Tensor& tensor) {
  GLASSDNN_REQUIRE(!tensor.repeats_elements(), "the output {} ({}) has a stride of 0", name,
                   to_string(tensor));
}

void require_input(std::string_view name, const Tensor& tensor) {
  require_aligned(name, tensor);
  if (is_integer(tensor.type())) {
    fail(Status::kUnsupportedDataType,
         "{} is {}, but this operation takes floating-point types only", name,
         name_of(tensor.type()));
  }
}

void require_output(std::string_view name, const Tensor& tensor) {
  require_input(name, tensor);
  require_distinct_elements(name, tensor);
}

void require_same_type(std::string_view name, const Tensor& tensor, std::string_view model_name,
                       const Tensor& model) {
  GLASSDNN_REQUIRE(tensor.type() == model.type(), "{} is {}, but {} is {}", name,
                   name_of(tensor.type()), model_name, name_of(model.type()));
}

void require_like(std::string_view name, const Tensor& tensor, std::string_view model_name,
                  const Tensor& model) {
  require_input(name, tensor);
  require_same_type(name, tensor, model_name, model);
  GLASSDNN_REQUIRE(tensor.dims() == model.dims(), "{} is {}, but {} is {}", name,
                   to_string(tensor.dims()), model_name, to_string(model.dims()));
}

void require_broadcasts(std::string_view name, const Tensor& tensor, std::string_view model_name,
                        const Tensor& model) {
  require_aligned(name, tensor);
  bool fits = tensor.rank() == model.rank();
  for (int axis = 0; fits && axis < tensor.rank(); ++axis) {
    fits = tensor.dim(axis) == 1 || tensor.dim(axis) == model.dim(axis);
  }
  GLASSDNN_REQUIRE(fits, "{} is {}, which does not broadcast to {}'s {}", name,
                   to_string(tensor.dims()), model_name, to_string(model.dims()));
}

void require_int_extents(std::string_view name, const Tensor& tensor) {
  for (const int64_t extent : tensor.dims()) {
    if (extent <= INT_MAX) continue;
    fail(Status::kNotSupported, "{} ({}) has an extent above {}", name, to_string(tensor), INT_MAX);
  }
}

void require_per_axis(std::string_view name, const Dims& values, int axes, int64_t least) {
  GLASSDNN_REQUIRE(values.size() == axes, "{} '{}' has {} values for {} spatial axes", name,
                   to_string(values), values.size(), axes);
  for (const int64_t value : values) {
    GLASSDNN_REQUIRE(value >= least && value <= INT_MAX,
                     "{} {} has a value that is not between {} and {}", name, to_string(values),
                     least, INT_MAX);
  }
}

void require_rank(std::string_view name, const Tensor& tensor, int least, int most) {
  require_input(name, tensor);
  GLASSDNN_REQUIRE(tensor.rank() >= least && tensor.rank() <= most,
                   "{} ({}) has {} dimensions, but needs {}", name, to_string(tensor),
                   tensor.rank(),
                   least == most ? format("{}", least) : format("{} to {}", least, most));
  require_int_extents(name, tensor);
}

void require_layout(std::string_view name, const Tensor& tensor, const Tensor& layout) {
  require_input(name, tensor);
  GLASSDNN_REQUIRE(tensor.with_alignment(kFullAlignment) == layout, "{} is {}, but must be {}",
                   name, to_string(tensor), to_string(layout));
}

void require_list(std::string_view name, const Tensor& tensor, int64_t entries) {
  require_aligned(name, tensor);
  GLASSDNN_REQUIRE(is_integer(tensor.type()) && tensor.dim(0) >= entries,
                   "{} ({}) must be integers, at least {} along axis 0", name, to_string(tensor),
                   entries);
}

void require_mixable(std::string_view name, const Tensor& tensor, std::string_view model_name,
                     const Tensor& model) {
  require_aligned(name, tensor);
  const auto is_wide_integer = [](DataType type) { return is_integer(type) && size_of(type) > 1; };
  if (is_wide_integer(tensor.type()) || is_wide_integer(model.type())) {
    fail(Status::kUnsupportedDataType,
         "{} is {} and {} is {}, but int32 and int64 are not supported here", name,
         name_of(tensor.type()), model_name, name_of(model.type()));
  }
  GLASSDNN_REQUIRE(compute_type_of(tensor.type()) == compute_type_of(model.type()),
                   "{} is {}, but {} is {}", name, name_of(tensor.type()), model_name,
                   name_of(model.type()));
}

}  // namespace glassdnn
