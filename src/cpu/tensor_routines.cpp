// The operations that treat all axes alike: arithmetic, reductions, copies and dropout.

#include <cmath>
#include <utility>

#include "cpu/operations.h"
#include "problem/arithmetic.h"
#include "problem/dropout.h"
#include "problem/transform.h"

namespace glassdnn::cpu {
namespace {

double combine(const Arithmetic& problem, double a, double b) {
  using enum Arithmetic::Operation;
  switch (problem.operation) {
    case kAdd:
      return a + b;
    case kMul:
      return a * b;
    case kMin:
    case kMax:
      if (problem.propagates_nan && std::isunordered(a, b)) return std::nan("");
      return problem.operation == kMin ? std::fmin(a, b) : std::fmax(a, b);
    case kSqrt:
      return std::sqrt(a);
    case kNot:
      return 1 - a;
    case kScale:
    case kFill:
      break;
  }
  return a;
}

struct Term {
  double value = 0;
  uint32_t number = 0;
};

Term choose(const Reduction& problem, const View& x, const Box& terms) {
  using enum Reduction::Operation;
  const auto beats = [&](double value, double best) {
    if (std::isnan(value)) return problem.propagates_nan && !std::isnan(best);
    if (std::isnan(best)) return !problem.propagates_nan;
    return problem.operation == kMin ? value < best : value > best;
  };
  const auto value_at = [&](const Index& at) {
    return problem.operation == kAmax ? std::abs(x[at]) : x[at];
  };
  Term best{value_at(terms.first)};
  uint32_t number = 0;
  terms.for_each([&](const Index& at) {
    if (const double value = value_at(at); beats(value, best.value)) best = {value, number};
    ++number;
  });
  return best;
}

double total(Reduction::Operation operation, const View& x, const Box& terms) {
  using enum Reduction::Operation;
  if (operation == kMul || operation == kMulNoZeros) {
    double product = 1;
    terms.for_each([&](const Index& at) {
      if (operation == kMul || x[at] != 0) product *= x[at];
    });
    return product;
  }
  const double sum = terms.sum([&](const Index& at) {
    const double value = x[at];
    if (operation == kNorm1) return std::abs(value);
    return operation == kNorm2 ? value * value : value;
  });
  if (operation == kAverage) return sum / static_cast<double>(terms.size());
  return operation == kNorm2 ? std::sqrt(sum) : sum;
}

// Philox4x32-10.
std::array<uint32_t, 4> random_words(const DropoutState& state, uint64_t group) {
  const auto low = [](uint64_t bits) { return static_cast<uint32_t>(bits); };
  const auto high = [](uint64_t bits) { return static_cast<uint32_t>(bits >> 32); };
  std::array words{low(group), high(group), low(state.calls), high(state.calls)};
  std::array key{low(state.seed), high(state.seed)};
  for (int round = 0; round < 10; ++round) {
    const uint64_t first = uint64_t{0xD2511F53} * words[0];
    const uint64_t second = uint64_t{0xCD9E8D57} * words[2];
    words = {high(second) ^ words[1] ^ key[0], low(second), high(first) ^ words[3] ^ key[1],
             low(first)};
    key[0] += 0x9E3779B9;
    key[1] += 0xBB67AE85;
  }
  return words;
}

void draw_mask(const Dropout& problem, const DropoutState& state, uint8_t* mask) {
  const uint32_t threshold = problem.threshold();
  const int64_t elements = problem.x.elements();
  for_each_element({problem.mask_bytes()}, [&](const Index& at) {
    const int64_t group = at[0];
    const auto words = random_words(state, group);
    mask[group] = 0;
    for (int bit = 0; bit < 8 && 8 * group + bit < elements; ++bit) {
      const uint32_t draw = (words[bit / 2] >> 16 * (bit % 2)) & 0xffff;
      if (draw >= threshold) mask[group] |= 1 << bit;
    }
  });
}

}  // namespace

void run(const Arithmetic& problem, const Arguments& arguments) {
  const View a(problem.a, arguments.operands[Arithmetic::kA]);
  const View b(problem.b, arguments.operands[Arithmetic::kB]);
  auto y = blended(problem, {problem.y, arguments.operands[Arithmetic::kY]}, arguments);
  // Alpha goes on the operand, not on the result.
  const double alpha = std::exchange(y.alpha, 1);
  const double second_alpha = arguments.scalars[Arithmetic::kSecondAlpha];
  for_each_element(problem.y.dims(), [&](const Index& at) {
    y.store(at, combine(problem, problem.uses_a() ? alpha * a[at] : alpha,
                        problem.uses_b() ? second_alpha * b[at] : 0));
  });
}

void run(const Reduction& problem, const Arguments& arguments) {
  const View x(problem.x, arguments.operands[Reduction::kX]);
  const auto y = blended(problem, {problem.y, arguments.operands[Reduction::kY]}, arguments);
  auto* const indices = static_cast<uint32_t*>(arguments.operands[Reduction::kIndices]);
  const Box results{problem.y.dims()};
  for_each_slice(problem.x.dims(), problem.y.dims(), [&](const Box& terms) {
    if (!problem.chooses()) return y.store(terms.first, total(problem.operation, x, terms));
    const Term chosen = choose(problem, x, terms);
    y.store(terms.first, chosen.value);
    if (problem.indices) indices[results.number_of(terms.first)] = chosen.number;
  });
}

void run(const GroupedReduction& problem, const Arguments& arguments) {
  const View x(problem.x, arguments.operands[GroupedReduction::kX]);
  const View y(problem.y, arguments.operands[GroupedReduction::kY]);
  const View offsets(problem.offsets, arguments.operands[GroupedReduction::kOffsets]);
  const Reduction each{.operation = problem.operation, .propagates_nan = true};
  const int64_t rows = problem.x.dim(0);
  const auto first_row = [&](int64_t group) {
    if (group >= problem.offsets.dim(0)) return rows;
    return std::clamp<int64_t>(static_cast<int64_t>(offsets[{group}]), 0, rows);
  };
  for_each_element(problem.y.dims(), [&](const Index& at) {
    const int64_t begin = first_row(at[0]), end = first_row(at[0] + 1);
    if (end <= begin) return y.store(at, problem.of_nothing());
    const Box terms{{end - begin, 1}, {begin, at[1]}};
    y.store(at, each.chooses() ? choose(each, x, terms).value : total(each.operation, x, terms));
  });
}

void run(const Transform& problem, const Arguments& arguments) {
  const View x(problem.x, arguments.operands[Transform::kX]);
  const auto y = blended(problem, {problem.y, arguments.operands[Transform::kY]}, arguments);
  for_each_element(problem.y.dims(), [&](const Index& at) {
    Index source = at;
    for (int axis = 0; axis < problem.pad.size(); ++axis) source[axis] -= problem.pad[axis];
    y.store(at, x.or_zero(source));
  });
}

void run(const Im2Col& problem, const Arguments& arguments) {
  const View x(problem.x, arguments.operands[Im2Col::kX]);
  const View y(problem.y, arguments.operands[Im2Col::kY]);
  const Box window{problem.window};
  const int64_t taps = window.size();
  for_each_element(problem.y.dims(), [&](const Index& at) {
    const Index tap = window[problem.flips ? taps - 1 - at[1] % taps : at[1] % taps];
    Index source{at[0], at[1] / taps};
    for (int axis = 0; axis < problem.window.size(); ++axis) {
      source[axis + 2] = at[axis + 2] * problem.stride[axis] - problem.pad[axis] +
                         tap[axis] * problem.dilation[axis];
    }
    y.store(at, x.or_zero(source));
  });
}

void run(const Dropout& problem, const Arguments& arguments) {
  const View x(problem.x, arguments.operands[Dropout::kX]);
  const View y(problem.y, arguments.operands[Dropout::kY]);
  auto* const mask = static_cast<uint8_t*>(arguments.operands[Dropout::kMask]);
  if (problem.direction == Direction::kForward) {
    auto& state = *static_cast<DropoutState*>(arguments.operands[Dropout::kState]);
    draw_mask(problem, state, mask);
    ++state.calls;
  }
  const bool is_double = problem.x.type() == DataType::kFloat64;
  const double scale = is_double ? problem.scale() : static_cast<float>(problem.scale());
  const Box all{problem.x.dims()};
  for_each_element(all.extents, [&](const Index& at) {
    const int64_t number = all.number_of(at);
    const bool is_kept = ((mask[number / 8] >> number % 8) & 1) != 0;
    y.store(at, is_kept ? x[at] * scale : 0);
  });
}

}  // namespace glassdnn::cpu
