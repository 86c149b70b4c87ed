#include "tests/support/comparison.h"

#include <algorithm>
#include <cmath>

#include "base/format.h"
#include "cpu/elements.h"

namespace glassdnn::tests {
namespace {

using cpu::Index;

bool is_right(DataType type, double actual, double expected, double tolerance) {
  if (std::isnan(expected) && is_integer(type)) return actual == 0;
  if (std::isnan(expected)) return std::isnan(actual);
  if (std::abs(actual - expected) <= tolerance) return true;
  return actual >= rounded(type, expected - tolerance) &&
         actual <= rounded(type, expected + tolerance);
}

// Where the wrong elements lie says more about a kernel's fault than their values do.
class WrongElements {
 public:
  explicit WrongElements(const Tensor& tensor) : tensor_(tensor) {}

  void add(const Index& at, double actual, double expected) {
    if (count_ == 0) least_ = most_ = at;
    for (int axis = 0; axis < tensor_.rank(); ++axis) {
      least_[axis] = std::min(least_[axis], at[axis]);
      most_[axis] = std::max(most_[axis], at[axis]);
    }
    nans_ += std::isnan(actual) ? 1 : 0;
    largest_error_ = std::fmax(largest_error_, std::abs(actual - expected));
    if (++count_ > kExamples) return;
    const int digits = tensor_.type() == DataType::kFloat64 ? 17 : 9;
    examples_ +=
        format("\n      {} is {:.{}g}, not {:.{}g}", text_of(at), actual, digits, expected, digits);
  }

  std::string report(double tolerance) const {
    if (count_ == 0) return {};
    return format("{} of {} wrong ({} NaN), from {} to {}; largest error {:.3g}, allowed {:.3g}{}",
                  count_, tensor_.elements(), nans_, text_of(least_), text_of(most_),
                  largest_error_, tolerance, examples_);
  }

 private:
  static constexpr int kExamples = 4;

  std::string text_of(const Index& at) const {
    std::string text;
    for (int axis = 0; axis < tensor_.rank(); ++axis) {
      text += format("{}{}", axis == 0 ? '[' : ',', at[axis]);
    }
    return text + ']';
  }

  Tensor tensor_;
  int64_t count_ = 0, nans_ = 0;
  double largest_error_ = 0;
  Index least_{}, most_{};
  std::string examples_;
};

}  // namespace

Bytes laid_out(const Tensor& tensor, const Values& values) {
  Bytes bytes(tensor.span_bytes(), kPoison);
  const cpu::View view(tensor, bytes.data());
  auto value = values.begin();
  cpu::Box{tensor.dims()}.for_each([&](const Index& at) { view.store(at, *value++); });
  return bytes;
}

std::string compare(const Tensor& tensor, Bytes actual, const Values& expected, double tolerance,
                    bool tells_nan_from_infinity) {
  const cpu::View view(tensor, actual.data());
  const cpu::Box all{tensor.dims()};
  WrongElements wrong(tensor);
  auto next = expected.begin();
  all.for_each([&](const Index& at) {
    const double value = view[at];
    const bool is_rightly_lost =
        !tells_nan_from_infinity && !std::isfinite(value) && !std::isfinite(*next);
    if (!is_rightly_lost && !is_right(tensor.type(), value, *next, tolerance))
      wrong.add(at, value, *next);
    ++next;
  });
  std::string report = wrong.report(tolerance);
  if (!report.empty() || tensor.span() == tensor.elements()) return report;

  const int size = size_of(tensor.type());
  all.for_each(
      [&](const Index& at) { std::fill_n(&actual[view.offset(at) * size], size, kPoison); });
  const auto stray = std::ranges::find_if(actual, [](uint8_t byte) { return byte != kPoison; });
  if (stray == actual.end()) return {};
  return format("the gap at element offset {} was written", (stray - actual.begin()) / size);
}

}  // namespace glassdnn::tests
