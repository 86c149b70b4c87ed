#include "tests/support/case.h"

#include <algorithm>
#include <numeric>
#include <ostream>

#include "base/format.h"
#include "tests/support/rules.h"

namespace glassdnn::tests {

// The factors are small multiples of powers of two, so integer sums stay exact.
runner::Scalars Case::scalars() const {
  runner::Scalars values = runner::usual_scalars(problem);
  const auto scale_by_rules = [&]<class Kind>(const Kind& typed) {
    if constexpr (runner::Guided<Kind>) {
      if (const auto own = rules(typed).scale) own(typed, *this, values);
    }
    return runner::Guided<Kind>;
  };
  if (std::visit(scale_by_rules, problem)) return values;
  if (scaled) {
    values[Mapping::kAlpha] = 0.5;
    values[Mapping::kBeta] *= -2;
  }
  if (scaled && std::holds_alternative<Arithmetic>(problem)) values[Arithmetic::kSecondAlpha] = -2;
  if (scaled && std::holds_alternative<Sampler>(problem)) {
    values[Sampler::kGridAlpha] = 2;
    values[Sampler::kGridBeta] *= -0.5;
  }
  if (const auto* norm = std::get_if<BatchNorm>(&problem)) {
    values[BatchNorm::kMomentum] = momentum;
    // Large enough to matter, and to keep groups of two or three values well conditioned.
    if (data == Data::kUsual || data == Data::kOutliers) values[BatchNorm::kEpsilon] = 1.0 / 32;
    if (scaled) values[BatchNorm::kParameterAlpha] = 2;
    values[BatchNorm::kParameterBeta] = norm->accumulates ? -0.5 : 0;
  }
  return values;
}

Uses Case::operands() const {
  auto listed = runner::operands_of(problem, scalars());
  std::erase_if(listed, [this](const Use& operand) {
    return std::ranges::count(null_operands, operand.index) > 0;
  });
  return listed;
}

std::string describe(const Case& test) {
  constexpr std::array kDataNames{"",        " large_mean",     " constant", " non_finite",
                                  " masked", " few_infinities", " outliers"};
  std::string notes = kDataNames[static_cast<size_t>(test.data)];
  if (test.route == runner::Route::kLegacy) notes += " legacy";
  if (test.scaled) notes += " scaled";
  if (test.momentum != Case{}.momentum) notes += format(" momentum={}", test.momentum);
  if (test.overstates_alignment) notes += " overstated_alignment";
  if (test.in_place) notes += " in_place";
  for (const auto& operand : runner::operands_of(test.problem, test.scalars())) {
    if (std::ranges::count(test.null_operands, operand.index) == 0) continue;
    notes += format(" {}=null", operand.name);
  }
  return to_string(test.problem) + (notes.empty() ? "" : " #" + notes);
}

void PrintTo(const Case& test, std::ostream* stream) { *stream << describe(test); }

Tensor with_gaps(const Tensor& tensor) {
  std::vector<int> axes(tensor.rank());
  std::iota(axes.begin(), axes.end(), 0);
  std::ranges::stable_sort(axes, {}, [&](int axis) { return tensor.stride(axis); });
  Dims strides = tensor.strides();
  int64_t stride = 2;
  for (const int axis : axes) {
    strides[axis] = stride;
    if (tensor.dim(axis) > 1) stride = stride * tensor.dim(axis) + 1;
  }
  return {tensor.type(), tensor.dims(), strides, tensor.alignment()};
}

Tensor misaligned(const Tensor& tensor) { return tensor.with_alignment(size_of(tensor.type())); }

Tensor channel_slice(const Tensor& tensor) {
  Dims whole = tensor.dims();
  whole[1] += 24;
  return {tensor.type(), tensor.dims(), Tensor::channels_last(tensor.type(), whole).strides()};
}

}  // namespace glassdnn::tests
