#include "problem/softmax.h"

#include <algorithm>
#include <cmath>

#include "cpu/operations.h"

namespace glassdnn::cpu {
namespace {

void forward(const Softmax& problem, const MappingOperands& in, const Box& classes) {
  // Subtracting the largest value keeps exp() from overflowing.
  double largest = -std::numeric_limits<double>::infinity();
  classes.for_each([&](const Index& at) { largest = std::max(largest, in.x[at]); });
  // The largest value's term of 1 is kept apart, because it would absorb the smallest ones.
  const double peaks =
      classes.sum([&](const Index& at) { return in.x[at] - largest == 0 ? 1 : 0; });
  const double others = classes.sum(
      [&](const Index& at) { return in.x[at] - largest == 0 ? 0 : std::exp(in.x[at] - largest); });
  const double total = peaks + others, log_total = std::log1p(peaks - 1 + others);
  classes.for_each([&](const Index& at) {
    const double shifted = in.x[at] - largest;
    in.result.store(at, problem.logarithm ? shifted - log_total : std::exp(shifted) / total);
  });
}

void backward(const Softmax& problem, const MappingOperands& in, const Box& classes) {
  const double total = classes.sum(
      [&](const Index& at) { return problem.logarithm ? in.dy[at] : in.dy[at] * in.y[at]; });
  classes.for_each([&](const Index& at) {
    in.result.store(at, problem.logarithm ? in.dy[at] - std::exp(in.y[at]) * total
                                          : in.y[at] * (in.dy[at] - total));
  });
}

}  // namespace

void run(const Softmax& problem, const Arguments& arguments) {
  const MappingOperands in(problem, arguments);
  Dims slices = problem.x.dims();
  const int last_normalized = problem.per_instance ? slices.size() - 1 : 1;
  for (int axis = 1; axis <= last_normalized; ++axis) slices[axis] = 1;
  const auto pass = problem.direction == Direction::kForward ? forward : backward;
  for_each_slice(problem.x.dims(), slices, [&](const Box& classes) { pass(problem, in, classes); });
}

}  // namespace glassdnn::cpu
