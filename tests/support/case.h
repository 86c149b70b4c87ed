// One row of the numerical suite: a problem, and how to call it.
#pragma once

#include <iosfwd>
#include <optional>
#include <vector>

#include "runner/runner.h"

namespace glassdnn::tests {

// What x holds, and arithmetic's b.
enum class Data : uint8_t {
  kUsual,
  kLargeMean,  // The usual values plus kLargeMean.
  kConstant,
  // The usual values, with some NaNs and infinities. The sampler has them in its grid, and CTC has
  // invalid labels and lengths instead.
  kNonFinite,
  kMasked,  // The usual values in the last eighth of each image, after minus infinity.
  // A few infinities or NaNs in convolutions, matrix products and attention, mostly at the edges.
  // A result that depends on one may be any that is not finite.
  kFewInfinities,
  kOutliers,  // A few values are thousands of times larger. In attention, all scores are.
};

constexpr double kLargeMean = 3000, kOutlier = -9984;

struct Case {
  struct Alias {
    int output, input;
  };

  Problem problem;
  runner::Route route = runner::Route::kFramework;
  // Scaling factors other than 1.
  bool scaled = false;
  Data data = Data::kUsual;
  double momentum = 0.25;
  std::vector<int> null_operands{};
  std::optional<Alias> in_place{};
  // Without the run on integers, for cases whose reference takes seconds.
  bool reals_only = false;
  // The pointers are aligned to one element only, whatever the problem declares.
  bool overstates_alignment = false;

  runner::Scalars scalars() const;
  // Without the null ones.
  Uses operands() const;
};

using Cases = std::vector<Case>;

// The problem line, then whatever else is unusual.
std::string describe(const Case& test);
void PrintTo(const Case& test, std::ostream* stream);

// Changes for with_tensors(). This one keeps the order of the axes, and leaves room after each.
Tensor with_gaps(const Tensor& tensor);
// Aligned to one element only.
Tensor misaligned(const Tensor& tensor);
// The first of a channels-last tensor's channels, as concatenation and splitting leave them.
Tensor channel_slice(const Tensor& tensor);

}  // namespace glassdnn::tests
