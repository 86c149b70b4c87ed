// What Data means for attention:
//   kLargeMean  every score is near -128
//   kMasked     the bias hides most keys with -inf, and all keys from some queries
//   kConstant   the same with bf16's lowest number, as clients also do
//   kNonFinite  the inputs hold NaN past the samples' lengths
//   kOutliers   q and k are multiples of 1,024, so scores are exact, and 0 or far beyond 2^14
// In a `scaled` case, scores lie hundreds apart.

#include <algorithm>
#include <limits>

#include "cpu/elements.h"
#include "runner/attention_graph.h"
#include "tests/support/rules.h"

namespace glassdnn::tests {
namespace {

using enum Attention::Operand;

constexpr double kOutlierUnit = 1024;

// The same in both passes, and for a tensor and its offsets.
int64_t length_of(const Attention& problem, bool of_keys, int64_t sample) {
  const int64_t extent = of_keys ? problem.keys : problem.queries();
  if (!(of_keys ? problem.has_key_lengths : problem.has_query_lengths)) return extent;
  const auto lengths = of_keys ? std::array<int64_t, 5>{extent * 3 / 4, extent, 5, extent / 3, 0}
                               : std::array<int64_t, 5>{extent, extent * 5 / 8 + 1, extent, 0, 1};
  return std::min(lengths[sample % lengths.size()], extent);
}

bool has_key_rows(int operand) {
  return operand == kK || operand == kV || operand == kDk || operand == kDv;
}

void shape_indices(const Attention& problem, const Draft& draft) {
  const auto length = [&](bool of_keys, int64_t sample) {
    return length_of(problem, of_keys, sample);
  };
  std::ranges::copy(runner::index_values(problem, draft.operand, length), draft.values.begin());
}

// Each head gets about one flaw, at any position. An infinite q or k could leave a score of minus
// infinity, which is a mask, so they get NaN.
void add_infinities(const Attention& problem, const Draft& draft) {
  if (draft.operand == kBias) return;
  const Tensor& tensor = problem.tensor(static_cast<Attention::Operand>(draft.operand));
  const int64_t head = tensor.dim(2) * tensor.dim(3);
  const bool makes_scores = draft.operand == kQ || draft.operand == kK;
  // Engines differ in whether a dropped NaN counts.
  if (makes_scores && problem.has_dropout()) return;
  for (int64_t first = 0; first < tensor.elements(); first += head) {
    if (draft.random.real() < (makes_scores ? 0.6 : 0)) continue;
    draft.values[first + static_cast<int64_t>(draft.integer(0, head - 1))] =
        makes_scores ? std::numeric_limits<double>::quiet_NaN()
                     : std::numeric_limits<double>::infinity();
  }
}

void shape_tensor(const Attention& problem, const Draft& draft) {
  const auto operand = static_cast<Attention::Operand>(draft.operand);
  const auto usual = [&] {
    return draft.numbers == Numbers::kIntegers ? draft.random.small_integer() : draft.random.real();
  };
  std::ranges::generate(draft.values, usual);
  if (draft.data == Data::kFewInfinities) return add_infinities(problem, draft);
  if (draft.data == Data::kOutliers) {
    if (operand != kQ && operand != kK) return;
    for (double& value : draft.values) value = kOutlierUnit * draft.random.small_integer();
    return;
  }
  // Neither kind has rows that are certain to be padding.
  const bool is_paged =
      (operand == kK && problem.k_pages.present()) || (operand == kV && problem.v_pages.present());
  if (problem.is_ragged(operand) || (is_paged && draft.data == Data::kNonFinite)) return;
  const double hidden =
      draft.data == Data::kMasked ? -std::numeric_limits<double>::infinity() : -0x1.FEp127;
  auto next = draft.values.begin();
  cpu::Box{problem.tensor(operand).dims()}.for_each([&](const cpu::Index& at) {
    double& value = *next++;
    if (draft.data == Data::kLargeMean) {
      value = operand == kQ ? value + 4 : operand == kK ? value - 4 : operand == kBias ? 0 : value;
    } else if (draft.data == Data::kNonFinite) {
      const bool is_padding = at[2] >= length_of(problem, has_key_rows(operand), at[0]) ||
                              (operand == kBias && at[3] >= length_of(problem, true, at[0]));
      if (is_padding) value = std::numeric_limits<double>::quiet_NaN();
    } else if (draft.data != Data::kUsual && operand == kBias) {
      if (at[2] % 37 == 1 || at[3] < problem.keys * (at[2] % 8) / 8) value = hidden;
    }
  });
}

void shape(const Attention& problem, const Draft& draft) {
  const auto draw = [&](int64_t least, int64_t most, double unit = 1) {
    for (double& value : draft.values) value = unit * draft.integer(least, most);
  };
  switch (draft.operand) {
    case kQueryLengths:
    case kKeyLengths:
      return shape_indices(problem, draft);
    case kKPages:
      return draw(0, problem.k.dim(0) - 1);
    case kVPages:
      return draw(0, problem.v.dim(0) - 1);
    case kMask:
      return draw(0, 1);
    case kBlockMask:
      return draw(0, 255);
    case kSlopes:
      return draw(1, 16, 1.0 / 256);
    case kSink:
      return draw(-2, 6);
    case kDeviceScale:
      return draw(-3, -1, 1.0 / 16);
    case kDeviceDropoutScale:
      return draw(5, 7, 0.25);
    case kDeviceSeed:
    case kDeviceOffset:
      return draw(-INT_MAX, INT_MAX);
    default:
      return draft.operand >= kFirstOffsets ? shape_indices(problem, draft)
                                            : shape_tensor(problem, draft);
  }
}

double allowed(const Attention& problem, const Output& output) {
  const double real_epsilon = problem.type() == DataType::kFloat64 ? 0x1p-52 : 0x1p-23;
  const Output in_compute_type{output.index, output.largest, std::max(output.epsilon, real_epsilon),
                               false, output.data};
  // These two are sums of rows of k and q.
  const bool is_scaled =
      output.data == Data::kOutliers && (output.index == kDq || output.index == kDk);
  const double scale = (problem.is_backward() ? 4 : 1) * (is_scaled ? kOutlierUnit : 1);
  const double sums = in_compute_type.usual(problem.queries() + problem.keys, scale);
  if (output.index == kStats || output.index == kMax || output.index == kSum ||
      output.index == kDbias || size_of(problem.type()) > 2) {
    return sums;
  }
  // The weights of the last product are rounded to 16 bits. With a large mean, the rows that they
  // weigh have a common part four times their spread, which cancels in the result.
  const double epsilon = problem.type() == DataType::kFloat16 ? 0x1p-10 : 0x1p-7;
  const double cancellation = output.data == Data::kLargeMean && output.index == kDq ? 4 : 1;
  return sums + epsilon * cancellation * output.largest;
}

void scale(const Attention& /*problem*/, const Case& test, runner::Scalars& scalars) {
  if (test.scaled) scalars[Attention::kScale] = 8;
}

std::string_view difference(const Attention& problem, const Case& test) {
  if (problem.draws_mask()) return "its dropout draws other numbers";
  if (test.data == Data::kLargeMean && problem.is_backward()) return "its gradients are not finite";
  if (test.data == Data::kNonFinite) return "it reads past the samples' lengths";
  if (problem.device_scale) return "it takes no negative scale";
  return {};
}

}  // namespace

Rules<Attention> rules(const Attention& /*problem*/) {
  return {.allowed = allowed, .shape = shape, .scale = scale, .difference = difference};
}

}  // namespace glassdnn::tests
