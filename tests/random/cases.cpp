#include "tests/random/cases.h"

#include <algorithm>
#include <climits>
#include <cmath>

#include "base/error.h"
#include "base/math.h"

namespace glassdnn::tests {
namespace {

struct Limits {
  double elements;  // Of one tensor, with its gaps.
  double flops;
};

// By Size. A huge tensor of doubles still fits a GPU.
constexpr std::array<Limits, 3> kLimits{{{2e4, 2e6}, {1e6, 4e8}, {5e9, 1e30}}};

struct Family {
  Case (*draw)(Dice&);
  int weight;
};

// Kinds with many engines come up more often.
template <class Kind>
constexpr int kWeight = std::is_same_v<Kind, Convolution> ? 24
                        : std::is_same_v<Kind, Attention> ? 8
                        : std::is_same_v<Kind, Matmul>    ? 6
                        : std::is_same_v<Kind, Rnn>       ? 4
                        : std::is_same_v<Kind, Norm>      ? 3
                        : std::is_same_v<Kind, BatchNorm> ? 3
                                                          : 1;

template <class... Kinds>
Family pick_family(Dice dice, std::type_identity<std::variant<Kinds...>> /*kinds*/) {
  constexpr std::array kFamilies{
      Family{[](Dice& own) { return draw(own, Kinds()); }, kWeight<Kinds>}...};
  int64_t lot = dice.integer(1, (kWeight<Kinds> + ...));
  return *std::ranges::find_if(kFamilies,
                               [&](const Family& family) { return (lot -= family.weight) <= 0; });
}

template <class Kind>
double flops_of(const Kind& problem) {
  if constexpr (std::is_same_v<Kind, Rnn>) {
    return 6.0 * problem.rows() * problem.sweeps() * problem.gates() * problem.hidden *
           (problem.inputs + problem.outputs());
  } else if constexpr (std::is_same_v<Kind, Attention>) {
    return 10.0 * problem.score_dims().product() * (problem.qk_size() + problem.v_size());
  } else if constexpr (requires { problem.flops(); }) {
    return problem.flops();
  } else if constexpr (std::is_same_v<Kind, Pooling>) {
    return 16.0 * problem.y.elements() * problem.window.product();
  } else if constexpr (std::is_same_v<Kind, CausalConvolution>) {
    return 6.0 * problem.x.elements() * (problem.taps() + problem.projection_taps());
  } else if constexpr (std::is_same_v<Kind, Lcn>) {
    return 16.0 * problem.x.elements() * std::pow(problem.window, problem.x.rank() - 2);
  } else {
    return 0;
  }
}

// The legacy API holds extents and strides in an int.
bool fits(const Case& test, const Limits& limits) {
  const auto tensor_fits = [&](const Use& operand) {
    const Tensor& tensor = operand.tensor;
    return std::max(tensor.span(), tensor.elements()) <= limits.elements &&
           std::max(std::ranges::max(tensor.strides()), std::ranges::max(tensor.dims())) <= INT_MAX;
  };
  return std::ranges::all_of(test.operands(), tensor_fits) &&
         std::visit([](const auto& typed) { return flops_of(typed); }, test.problem) <=
             limits.flops;
}

}  // namespace

Case random_case(uint64_t seed, Size size) {
  constexpr int kAttempts = 1000;
  const Family family = pick_family(Dice(seed, size), std::type_identity<ProblemKinds>());
  std::string refusal = "they are too large";
  for (int attempt = 1; attempt <= kAttempts; ++attempt) {
    Dice dice(mix_hash(mix_hash(0, seed), attempt), size);
    try {
      Case test = family.draw(dice);
      validate(test.problem);
      if (fits(test, kLimits[static_cast<size_t>(size)])) {
        return size == Size::kHuge ? test : sometimes_hard(dice, test);
      }
    } catch (const Error& error) {
      // Only huge extents overflow. Otherwise the generator or the validation is wrong.
      if (size != Size::kHuge) throw;
      refusal = error.what();
    }
  }
  fail(Status::kInternalError, "seed {} gives no case in {} draws: {}", seed, kAttempts, refusal);
}

}  // namespace glassdnn::tests
