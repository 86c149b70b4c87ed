// How to test a kind of problem, for the kinds that keep this in a file of their own.
#pragma once

#include <algorithm>
#include <cmath>

#include "runner/guide.h"
#include "tests/support/sample.h"

namespace glassdnn::tests {

// An operand's random values.
struct Draft {
  int operand;
  Data data;
  Numbers numbers;
  Values& values;
  Random& random;

  // From `least` to `most`.
  double integer(int64_t least, int64_t most) const {
    return std::floor(static_cast<double>(least) +
                      (random.real() + 1) / 2 * static_cast<double>(most - least + 1));
  }

  // Puts `value` at one place for each of a few indices of `axis`. The other coordinates are mostly
  // the first or the last, which kernels' overhanging tiles meet.
  void scatter(const Tensor& tensor, int axis, double value) const {
    constexpr int64_t kMostPlaces = 12;
    for (int64_t own = 0; own < tensor.dim(axis); own += 1 + tensor.dim(axis) / kMostPlaces) {
      int64_t number = 0;
      for (int other = 0; other < tensor.rank(); ++other) {
        const int64_t last = tensor.dim(other) - 1;
        const auto at = static_cast<int64_t>(integer(-last / 2, 2 * last));
        number = number * (last + 1) + (other == axis ? own : std::clamp<int64_t>(at, 0, last));
      }
      values[number] = value;
    }
  }
};

// What a tolerance may depend on.
struct Output {
  int index;
  double largest;  // Of the finite expected magnitudes.
  double epsilon;  // Of the type that it is computed in.
  bool exact_sums;
  Data data;

  // For a few dozen roundings and a sum of `terms`, on numbers of at least about `scale`.
  double usual(int64_t terms, double scale) const {
    return epsilon * (64 + std::sqrt(terms)) * std::max(largest, scale);
  }
};

// For sums of `terms` products of `type`, and an epilogue that hardly magnifies their errors.
double allowed_for_product(const Fusion& fusion, const Tensor& result, DataType type,
                           bool allows_tf32, double terms, const Output& output);

template <class Kind>
struct Rules {
  // See tolerance().
  double (*allowed)(const Kind&, const Output&) = nullptr;

  // The rest may be null.

  // Turns random values into ones that the problem can take.
  void (*shape)(const Kind&, const Draft&) = nullptr;
  // Changes the usual scalars as the case asks.
  void (*scale)(const Kind&, const Case&, runner::Scalars&) = nullptr;
  // Why NVIDIA's library gives another result, or nothing.
  std::string_view (*difference)(const Kind&, const Case&) = nullptr;
};

// The argument only picks the overload.
#define GLASSDNN_DECLARE(Kind) Rules<Kind> rules(const Kind& problem);
GLASSDNN_GUIDED_KINDS(GLASSDNN_DECLARE)
#undef GLASSDNN_DECLARE

}  // namespace glassdnn::tests
