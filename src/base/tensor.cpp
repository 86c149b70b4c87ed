#include "base/tensor.h"

#include <algorithm>
#include <numeric>
#include <tuple>

#include "base/error.h"

namespace glassdnn {
namespace {

// Leaves room to turn an element offset into bytes.
constexpr int64_t kMaxSpan = int64_t{1} << 59;

Dims dense_strides(const Dims& dims, bool channels_last) {
  Dims strides = dims;
  int64_t stride = 1;
  const auto place = [&](int axis) {
    strides[axis] = dims[axis] == 1 ? 0 : stride;
    const bool overflows = __builtin_mul_overflow(stride, dims[axis], &stride);
    GLASSDNN_REQUIRE(!overflows, "a tensor of {} is too large", to_string(dims));
  };
  channels_last = channels_last && dims.size() > 1;
  if (channels_last) place(1);
  for (int axis = dims.size() - 1; axis >= 0; --axis) {
    if (!channels_last || axis != 1) place(axis);
  }
  return strides;
}

}  // namespace

Tensor::Tensor(DataType type, const Dims& dims, const Dims& strides, int64_t alignment)
    : dims_(dims), strides_(strides), type_(type) {
  GLASSDNN_REQUIRE(dims.size() == strides.size(), "dimensions {} and strides {} differ in rank",
                   to_string(dims), to_string(strides));
  GLASSDNN_REQUIRE(alignment > 0, "alignment {} is not positive", alignment);
  const int64_t bits = alignment | kFullAlignment;
  alignment_ = static_cast<uint8_t>(bits & -bits);

  int64_t last = 0;
  for (int axis = 0; axis < rank(); ++axis) {
    GLASSDNN_REQUIRE(dims[axis] > 0, "dimensions {} are not all positive", to_string(dims));
    if (dims[axis] == 1) strides_[axis] = 0;
    GLASSDNN_REQUIRE(strides_[axis] >= 0, "strides {} include a negative one", to_string(strides));
    int64_t reach = 0;
    const bool overflows = __builtin_mul_overflow(dims[axis] - 1, strides_[axis], &reach);
    GLASSDNN_REQUIRE(!overflows && reach < kMaxSpan - last,
                     "a tensor of {} with strides {} is too large", to_string(dims),
                     to_string(strides));
    last += reach;
  }
}

Tensor Tensor::channels_first(DataType type, const Dims& dims) {
  return {type, dims, dense_strides(dims, false)};
}

Tensor Tensor::channels_last(DataType type, const Dims& dims) {
  return {type, dims, dense_strides(dims, true)};
}

int64_t Tensor::span() const {
  int64_t last = 0;
  for (int axis = 0; axis < rank(); ++axis) last += (dims_[axis] - 1) * strides_[axis];
  return last + 1;
}

bool Tensor::is_channels_first() const { return strides_ == dense_strides(dims_, false); }

bool Tensor::is_channels_last() const { return strides_ == dense_strides(dims_, true); }

bool Tensor::repeats_elements() const {
  for (int axis = 0; axis < rank(); ++axis) {
    if (dims_[axis] > 1 && strides_[axis] == 0) return true;
  }
  return false;
}

Tensor Tensor::at(const void* data) const {
  Tensor placed = *this;
  placed.alignment_ = static_cast<uint8_t>(alignment_of(data));
  return placed;
}

Tensor Tensor::transposed(int first, int second) const {
  Tensor view = *this;
  std::swap(view.dims_[first], view.dims_[second]);
  std::swap(view.strides_[first], view.strides_[second]);
  return view;
}

Tensor Tensor::dense_like(const Dims& dims) const {
  return is_channels_last() && !is_channels_first() ? channels_last(type_, dims)
                                                    : channels_first(type_, dims);
}

std::string to_string(const Tensor& tensor) {
  if (!tensor.present()) return "none";
  std::string text = format("{}:{}", name_of(tensor.type()), to_string(tensor.dims()));
  if (!tensor.is_channels_first()) {
    text += tensor.is_channels_last() ? ":nhwc" : ":" + to_string(tensor.strides());
  }
  if (tensor.alignment() < kFullAlignment) text += format("@{}", tensor.alignment());
  return text;
}

Dims axis_order(const Dims& dims, const Dims& strides) {
  std::array<int, kMaxRank> axes{};
  std::iota(axes.begin(), axes.end(), 0);
  std::ranges::sort(axes.begin(), axes.begin() + dims.size(), {},
                    [&](int axis) { return std::tuple(dims[axis] > 1, ~strides[axis], axis); });
  return {axes.data(), axes.data() + dims.size()};
}

Tensor dense_in_order(DataType type, const Dims& dims, const Dims& order) {
  Dims ordered;
  for (const int64_t axis : order) ordered.push_back(dims[static_cast<int>(axis)]);
  const Tensor dense = Tensor::channels_first(type, ordered);
  Dims strides = dims;
  for (int place = 0; place < order.size(); ++place) {
    strides[static_cast<int>(order[place])] = dense.stride(place);
  }
  return {type, dims, strides};
}

}  // namespace glassdnn
