#include "problem/pooling.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <vector>

#include "cpu/operations.h"

namespace glassdnn::cpu {
namespace {

// The part of x that y[output] sees. It is empty if the window lies wholly in the padding.
Box window_of(const Pooling& problem, const Index& output) {
  Box window{Dims::filled(problem.x.rank(), 1), output};
  for (int axis = 2; axis < problem.x.rank(); ++axis) {
    const int64_t start = output[axis] * problem.stride[axis - 2] - problem.pad[axis - 2];
    const int64_t end = std::min(start + problem.window[axis - 2], problem.x.dim(axis));
    window.first[axis] = std::max<int64_t>(start, 0);
    window.extents[axis] = std::max<int64_t>(end - window.first[axis], 0);
  }
  return window;
}

// The first of the largest values. NaN counts as the largest if it propagates, and else not at all.
std::optional<Index> find_maximum(const Pooling& problem, const View& x, const Box& window) {
  std::optional<Index> found;
  double largest = 0;
  window.for_each([&](const Index& at) {
    const double value = x[at];
    const bool wins = std::isnan(value) ? problem.propagates_nan && !std::isnan(largest)
                                        : !found || value > largest;
    if (!wins) return;
    found = at;
    largest = value;
  });
  return found;
}

double divisor_of(const Pooling& problem, const Index& output) {
  const bool counts_padding = problem.mode == Pooling::Mode::kAverageWithPadding;
  double size = 1;
  for (int axis = 0; axis < problem.window.size(); ++axis) {
    const int64_t start = output[axis + 2] * problem.stride[axis] - problem.pad[axis];
    const int64_t margin = counts_padding ? problem.pad[axis] : 0;
    const int64_t end = std::min(start + problem.window[axis], problem.x.dim(axis + 2) + margin);
    size *= static_cast<double>(std::max<int64_t>(end - std::max(start, -margin), 1));
  }
  return size;
}

double pool(const Pooling& problem, const View& x, const Index& output) {
  const Box window = window_of(problem, output);
  if (problem.mode != Pooling::Mode::kMaximum) {
    return window.sum([&](const Index& at) { return x[at]; }) / divisor_of(problem, output);
  }
  const auto maximum = find_maximum(problem, x, window);
  return maximum ? x[*maximum] : -std::numeric_limits<double>::infinity();
}

// `plane` is one channel of one image. Windows may overlap, so their shares are summed first.
void backward(const Pooling& problem, const Arguments& arguments, const Box& plane) {
  const MappingOperands in(problem, arguments);
  std::vector<double> storage(plane.size());
  const View sums(Tensor::channels_first(DataType::kFloat64, plane.extents), storage.data());
  const auto add = [&](const Index& at, double share) { sums.store(at, sums[at] + share); };

  Box outputs{problem.y.dims(), plane.first};
  outputs.extents[0] = outputs.extents[1] = 1;
  outputs.for_each([&](const Index& output) {
    const Box window = window_of(problem, output);
    if (problem.mode != Pooling::Mode::kMaximum) {
      const double share = in.dy[output] / divisor_of(problem, output);
      window.for_each([&](const Index& at) { add(at, share); });
    } else if (const auto maximum = find_maximum(problem, in.x, window)) {
      add(*maximum, in.dy[output]);
    }
  });
  if (problem.is_affine) {
    const auto own = [&](int operand) {
      return View(problem.factor(), arguments.operands[operand])[plane.first];
    };
    const double of_dy = own(Pooling::kDyFactor), of_x = own(Pooling::kXFactor),
                 term = own(Pooling::kTerm);
    plane.for_each(
        [&](const Index& at) { sums.store(at, of_dy * sums[at] + of_x * in.x[at] + term); });
  }
  plane.for_each([&](const Index& at) { in.result.store(at, sums[at]); });
}

}  // namespace

void run(const Pooling& problem, const Arguments& arguments) {
  if (problem.direction == Direction::kForward) {
    const MappingOperands in(problem, arguments);
    for_each_element(problem.y.dims(), [&](const Index& output) {
      in.result.store(output, pool(problem, in.x, output));
    });
    return;
  }
  Dims planes = problem.x.dims();
  for (int axis = 2; axis < planes.size(); ++axis) planes[axis] = 1;
  for_each_slice(problem.x.dims(), planes,
                 [&](const Box& plane) { backward(problem, arguments, plane); });
}

}  // namespace glassdnn::cpu
