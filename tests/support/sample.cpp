#include "tests/support/sample.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "cpu/elements.h"
#include "tests/support/comparison.h"
#include "tests/support/rules.h"

namespace glassdnn::tests {
namespace {

constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
constexpr double kInfinity = std::numeric_limits<double>::infinity();

// Each shape() turns an operand's random values into ones that its problem can take.

// Not in w, which also meets the zeros of the padding.
void shape(const Convolution& problem, const Draft& draft) {
  const bool from_y = problem.pass == Convolution::Pass::kDataGradient;
  if (draft.data == Data::kFewInfinities &&
      draft.operand == (from_y ? Convolution::kY : Convolution::kX)) {
    draft.scatter(from_y ? problem.y : problem.x, 1, kInfinity);
  }
}

void shape(const BatchNorm& problem, const Draft& draft) {
  if (draft.data == Data::kOutliers && draft.operand == BatchNorm::kX)
    draft.scatter(problem.x, 1, kOutlier);
  if (draft.operand != BatchNorm::kRunningVariance) return;
  for (double& value : draft.values) value = 1 + std::abs(value);
}

void shape(const Arithmetic& problem, const Draft& draft) {
  if (problem.operation != Arithmetic::Operation::kSqrt) return;
  for (double& value : draft.values) value = std::abs(value);
}

// Factors near 1 or -1 keep a long product in range.
void shape(const Reduction& problem, const Draft& draft) {
  const bool has_zeros = problem.operation == Reduction::Operation::kMulNoZeros;
  if (problem.operation != Reduction::Operation::kMul && !has_zeros) return;
  for (double& value : draft.values) {
    const double factor = std::copysign(1 + draft.random.real() / 8, value);
    value = has_zeros && std::abs(value) < 0.2 ? 0 : factor;
  }
}

void shape(const Dropout& /*problem*/, const Draft& draft) {
  if (draft.operand == Dropout::kMask) {
    for (double& value : draft.values) value = draft.integer(0, 255);
  } else if (draft.operand == Dropout::kState) {
    std::ranges::fill(draft.values, 0);
    // The seed, and a count of calls that is about to carry.
    std::ranges::copy(std::array{draft.integer(1, 1 << 30), -7.0, -1.0, 3.0}, draft.values.begin());
  }
}

// Some points lie outside the image. With so few bits, all precisions find the same four pixels.
void shape(const Sampler& /*problem*/, const Draft& draft) {
  if (draft.operand != Sampler::kGrid) return;
  for (double& value : draft.values) {
    if (std::isfinite(value)) value = std::round(value * (std::abs(value) == 2 ? 32 : 160)) / 128;
  }
}

// The first sample has all the frames and labels.
void shape(const Ctc& problem, const Draft& draft) {
  Values& values = draft.values;
  const auto draw = [&](int64_t least, int64_t most) {
    for (double& value : values) value = draft.integer(least, most);
    values[0] = static_cast<double>(most);
  };
  const bool spoils = draft.data == Data::kNonFinite;
  if (draft.operand == Ctc::kLabels) {
    draw(1, problem.classes() - 1);
    if (spoils) values[1] = static_cast<double>(problem.classes());
  } else if (draft.operand == Ctc::kLabelLengths) {
    draw(0, problem.max_labels);
    if (spoils) values[1] = -1;
    if (spoils) values[2] = static_cast<double>(problem.max_labels + 1);
  } else if (draft.operand == Ctc::kInputLengths) {
    draw(problem.frames() / 2, problem.frames());
    if (spoils) values[3] = static_cast<double>(problem.frames() + 1);
  } else if (draft.operand == Ctc::kX && !problem.softmax) {
    for (double& value : values) value = std::exp(value);
    for (auto frame = values.begin(); frame != values.end(); frame += problem.classes()) {
      const double total = std::accumulate(frame, frame + problem.classes(), 0.0);
      std::for_each_n(frame, problem.classes(), [total](double& value) { value /= total; });
    }
  }
}

template <class Kind>
void shape(const Kind& problem, const Draft& draft) {
  if constexpr (runner::Guided<Kind>) {
    if (const auto own = rules(problem).shape) own(problem, draft);
  }
}

Data data_of(const Case& test, int operand) {
  bool is_chosen = operand == Mapping::kX;
  if (std::holds_alternative<Arithmetic>(test.problem)) is_chosen = operand != Arithmetic::kY;
  if (std::holds_alternative<Sampler>(test.problem)) is_chosen = operand == Sampler::kGrid;
  if (std::holds_alternative<Ctc>(test.problem) && test.data == Data::kNonFinite) is_chosen = false;
  return is_chosen ? test.data : Data::kUsual;
}

Values random_values(const Case& test, Numbers numbers, const Use& operand, Random& random) {
  const Data data = data_of(test, operand.index);
  const Tensor& tensor = operand.tensor;
  const int64_t image = tensor.elements() / tensor.dim(0);
  Values values(tensor.elements());
  for (double& value : values) {
    value = numbers == Numbers::kIntegers ? random.small_integer() : random.real();
    if (is_integer(tensor.type()) && numbers == Numbers::kReals) value *= 130;
    if (data == Data::kLargeMean) value += kLargeMean;
    if (data == Data::kConstant) value = numbers == Numbers::kIntegers ? 100 : 0.1;
    if (data == Data::kMasked && (&value - values.data()) % image < image * 7 / 8)
      value = -kInfinity;
    if (data == Data::kNonFinite && random.real() > 0.7) {
      const double which = random.small_integer();
      value = which == 2 ? kInfinity : which == -2 ? -kInfinity : kNan;
    }
  }
  const Draft draft{operand.index, test.data, numbers, values, random};
  std::visit([&](const auto& kind) { shape(kind, draft); }, test.problem);
  for (double& value : values) value = rounded(tensor.type(), value);
  return values;
}

// Where a tensor has a stride of 0, several of its elements are one and the same.
void equate_repeated(const Tensor& tensor, Values& values) {
  if (!tensor.repeats_elements()) return;
  Bytes bytes = laid_out(tensor, values);
  const cpu::View view(tensor, bytes.data());
  auto value = values.begin();
  cpu::Box{tensor.dims()}.for_each([&](const cpu::Index& at) { *value++ = view[at]; });
}

}  // namespace

Sample::Sample(const Case& test, Numbers numbers) {
  // A backward pass gets the x, y and statistics of a real forward pass.
  OperandValues earlier;
  if (const auto forward = forward_pass_of(test.problem)) {
    // Attention's scale is part of its definition. Other factors only blend the results.
    const bool scaled = test.scaled && std::holds_alternative<Attention>(test.problem);
    Sample sample({.problem = *forward, .scaled = scaled, .data = test.data}, numbers);
    earlier = std::move(sample.expected);
    earlier.merge(sample.inputs);
  }

  Random random(hash_of(test.problem));
  const auto operands = test.operands();
  for (const Use& operand : operands) {
    if (!operand.is_read()) {
      expected[operand.index].assign(operand.tensor.elements(), kNan);
      continue;
    }
    Values& values = inputs[operand.index];
    if (earlier.contains(operand.index)) {
      values = earlier[operand.index];
      for (double& value : values) value = rounded(operand.tensor.type(), value);
    } else {
      values = random_values(test, numbers, operand, random);
    }
    equate_repeated(operand.tensor, values);
    // The reference works in fp64, and would take the rounding of huge stats for another key's
    // weight.
    const bool stays_exact = test.data == Data::kOutliers && earlier.contains(operand.index) &&
                             std::holds_alternative<Attention>(test.problem) &&
                             operand.index == Attention::kStats;
    expected[operand.index] = stays_exact ? earlier[operand.index] : values;
  }
  run_reference(test.problem, test.scalars(), expected);
  for (const Use& operand : operands) {
    if (!operand.is_written()) expected.erase(operand.index);
  }
}

}  // namespace glassdnn::tests
