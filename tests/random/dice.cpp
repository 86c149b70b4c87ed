#include "tests/random/dice.h"

#include <algorithm>
#include <climits>
#include <cmath>

#include "base/error.h"
#include "base/math.h"

namespace glassdnn::tests {
namespace {

Dims axes_in_order(int rank) {
  Dims order;
  for (int axis = 0; axis < rank; ++axis) order.push_back(axis);
  return order;
}

}  // namespace

Dice::Dice(uint64_t seed, Size size)
    : random_(mix_hash(mix_hash(0, seed), 0)),
      size_(size),
      is_tidy_(chance(0.65)),
      is_channels_last_(chance(0.6)) {}

int64_t Dice::integer(int64_t least, int64_t most) {
  return least + static_cast<int64_t>((random_.real() + 1) / 2 * (most - least + 1));
}

bool Dice::chance(double probability) { return (random_.real() + 1) / 2 < probability; }

int64_t Dice::logarithmic(int64_t most) {
  const int64_t least = int64_t{1} << integer(0, std::ilogb(most));
  return integer(least, std::min(2 * least - 1, most));
}

int64_t Dice::extent(int64_t most) {
  if (size_ != Size::kSmall) most *= 4;
  if (size_ == Size::kHuge && chance(0.15)) most = INT_MAX - 64;
  const int64_t value = chance(0.5) ? logarithmic(most) : integer(1, logarithmic(most));
  if (value < 6 || chance(0.6)) return value;
  const int64_t edge = round_up(value, value > 48 ? 64 : 8);
  return edge + integer(-1, 1);
}

int64_t Dice::width(int64_t most) {
  const int64_t value = extent(most);
  if (!chance(is_tidy_ ? 0.8 : 0.3)) return value;
  return round_up(value, pick({8, 8, 16, 64}));
}

int64_t Dice::stretched(int64_t usual) {
  return size_ == Size::kHuge && chance(0.05) ? logarithmic(INT_MAX) : usual;
}

Dims Dice::image(int64_t axes) {
  Dims dims{extent(6), width(64)};
  while (dims.size() < axes + 2) dims.push_back(extent(axes == 1 ? 300 : axes == 2 ? 30 : 8));
  return dims;
}

Dims Dice::broadcast(const Dims& dims) {
  Dims kept;
  for (const int64_t dim : dims) kept.push_back(chance(0.5) ? 1 : dim);
  return kept;
}

DataType Dice::real_type() {
  using enum DataType;
  return pick({kFloat16, kFloat16, kBFloat16, kBFloat16, kFloat32, kFloat32, kFloat32, kFloat64});
}

Tensor Dice::tensor(DataType type, const Dims& dims) {
  Dims order = axes_in_order(dims.size());
  if (is_channels_last_ != (!is_tidy_ && chance(0.15))) {
    for (int axis = 2; axis < dims.size(); ++axis) std::swap(order[axis - 1], order[axis]);
  }
  return laid_out(type, dims, order);
}

Tensor Dice::matrices(DataType type, const Dims& dims, bool transposed) {
  Dims order = axes_in_order(dims.size());
  const int last = dims.size() - 1;
  // As a transformer's projections leave their heads.
  if (last == 3 && is_channels_last_) std::swap(order[1], order[2]);
  if (transposed) std::swap(order[last == 3 && is_channels_last_ ? 1 : last - 1], order[last]);
  return laid_out(type, dims, order);
}

Tensor Dice::laid_out(DataType type, const Dims& dims, Dims order) {
  const auto is_odd = [this](double probability) { return !is_tidy_ && chance(probability); };
  if (is_odd(0.1)) {
    for (int axis = 1; axis < dims.size(); ++axis) std::swap(order[axis], order[integer(0, axis)]);
  }
  // Gaps of 8 keep rows aligned, so that tuned engines must cope with them.
  const int64_t gap = is_odd(0.35) ? pick({1, 3, 8, 8, 24}) : 0;
  Dims strides = dims;
  int64_t stride = gap > 0 && chance(0.15) ? 2 : 1;
  for (int place = dims.size() - 1; place >= 0; --place) {
    const auto axis = static_cast<int>(order[place]);
    strides[axis] = stride;
    GLASSDNN_REQUIRE(dims[axis] < INT64_MAX / 2 / stride, "{} is too large", to_string(dims));
    stride *= dims[axis];
    if (dims[axis] > 1 && chance(0.5)) stride += gap;
  }
  return {type, dims, strides, is_odd(0.15) ? size_of(type) * pick({1, 1, 2}) : kFullAlignment};
}

}  // namespace glassdnn::tests
