#include "graph/model/array.h"

#include <algorithm>
#include <cstring>

#include "base/error.h"

namespace glassdnn::graph::model {

int64_t checked_elements(const Dims& dims) {
  int64_t room = kMaxElements;
  for (const int64_t extent : dims) {
    GLASSDNN_REQUIRE(extent >= 0, "the extents {} include a negative one", to_string(dims));
    room /= std::max<int64_t>(extent, 1);
    if (extent > kMaxExtent || room == 0) {
      fail(Status::kNotSupported, "a tensor of {} passes 2^31 - 1 on an axis, or 2^40 elements",
           to_string(dims));
    }
  }
  return dims.product();
}

Dims broadcast_dims(const Dims& a, const Dims& b) {
  Dims dims = a.padded_to(b.size(), 1);
  const Dims other = b.padded_to(a.size(), 1);
  for (int axis = 0; axis < dims.size(); ++axis) {
    if (dims[axis] == 1) dims[axis] = other[axis];
    GLASSDNN_REQUIRE(other[axis] == 1 || other[axis] == dims[axis],
                     "the extents {} and {} do not broadcast", to_string(a), to_string(b));
  }
  return dims;
}

Dims joined(Dims first, const Dims& second) {
  for (const int64_t extent : second) first.push_back(extent);
  return first;
}

Dims axes_up_to(int rank) {
  Dims axes;
  while (axes.size() < rank) axes.push_back(axes.size());
  return axes;
}

std::string to_string(const Array& array) {
  return format("{}[{}]", name_of(array.type), to_string(array.dims));
}

Array known_array(DataType type, const Dims& dims, std::shared_ptr<const Bytes> bytes) {
  Array array{.type = type, .dims = dims, .bytes = std::move(bytes)};
  const int64_t elements = checked_elements(dims);
  GLASSDNN_REQUIRE(std::ssize(*array.bytes) == elements * size_of(type), "{} cannot have {} bytes",
                   to_string(array), array.bytes->size());
  if (elements > 0) array.value.tensor = Tensor::channels_first(type, with_an_axis(dims));
  return array;
}

Array empty_array(DataType type, const Dims& dims) {
  return known_array(type, dims, std::make_shared<Bytes>());
}

Array scalar(double number, DataType type) {
  const auto bytes = std::make_shared<Bytes>(size_of(type));
  store_element(type, bytes->data(), 0, number);
  return known_array(type, {}, bytes);
}

Array integer_array(std::span<const int64_t> integers, const Dims& dims) {
  const auto bytes = std::as_bytes(integers);
  return known_array(DataType::kInt64, dims, std::make_shared<Bytes>(bytes.begin(), bytes.end()));
}

Array integer_scalar(int64_t integer) { return integer_array({&integer, 1}, {}); }

std::vector<int64_t> integers_of(const Array& array) {
  GLASSDNN_REQUIRE(is_integer(array.type), "{} needs an integer type", to_string(array));
  std::vector<int64_t> integers(array.elements());
  if (array.type != DataType::kInt64) {
    std::ranges::transform(reals_of(array), integers.begin(), round_to_int64);
  } else if (!integers.empty()) {
    std::memcpy(integers.data(), array.bytes->data(), array.bytes->size());
  }
  return integers;
}

std::vector<double> reals_of(const Array& array) {
  std::vector<double> reals(array.elements());
  for (int64_t index = 0; index < std::ssize(reals); ++index)
    reals[index] = load_element(array.type, array.bytes->data(), index);
  return reals;
}

}  // namespace glassdnn::graph::model
