#include "inputs.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <mutex>
#include <random>

#include "measures.h"

namespace glassdnn::bench {
namespace {

struct Distribution {
  double mean = 0;
  double deviation = 1;
};

Distribution distribution_of(const Problem& problem, int operand) {
  if (std::holds_alternative<Convolution>(problem)) {
    // Long sums stay within fp16's range.
    if (operand == Convolution::kW || operand == Convolution::kY) return {0, 0.05};
  } else if (std::holds_alternative<BatchNorm>(problem)) {
    if (operand == BatchNorm::kX) return {1, 1};
    // Near the statistics of x.
    if (operand >= BatchNorm::kRunningMean && operand <= BatchNorm::kSavedInverseDeviation) {
      return {1, 0.05};
    }
  }
  return {};
}

std::vector<double> random_period(int seed, Distribution distribution) {
  // A prime, which no stride of a real tensor shares.
  std::vector<double> values(65521);
  std::mt19937_64 generator(seed);
  std::normal_distribution<double> normal(distribution.mean, distribution.deviation);
  for (double& value : values) value = normal(generator);
  return values;
}

// A slight turn and zoom. Its few bits keep pixel positions exact in any precision, which matters
// because the grid's gradient jumps at each pixel.
std::vector<double> turned_grid(const Tensor& grid) {
  const auto centre = [&](int64_t place, int axis) {
    return static_cast<double>(2 * place + 1) / static_cast<double>(grid.dim(axis)) - 1;
  };
  std::vector<double> values;
  for (int64_t point = 0; point < grid.dim(1) * grid.dim(2); ++point) {
    const double u = centre(point % grid.dim(2), 2);
    const double v = centre(point / grid.dim(2), 1);
    for (const double value : {0.9 * u - 0.2 * v, 0.2 * u + 0.9 * v}) {
      values.push_back(std::round(value * 1024) / 1024);
    }
  }
  return values;
}

// Empty for an operand that takes any random numbers.
std::vector<double> special_period(const Problem& problem, const Use& operand) {
  const auto uniform = [](int64_t least, int64_t most) {
    std::vector<double> values(1021);
    std::mt19937_64 generator(most);
    std::uniform_int_distribution<int64_t> distribution(least, most);
    for (double& value : values) value = static_cast<double>(distribution(generator));
    return values;
  };
  const auto period = [](const auto& measures) { return measures.period; };
  if (auto own = own_measure<std::vector<double>>(problem, period, operand)) return *own;
  if (const auto* ctc = std::get_if<Ctc>(&problem)) {
    if (operand.index == Ctc::kX && !ctc->softmax) return {1 / static_cast<double>(ctc->classes())};
    if (operand.index == Ctc::kLabels) return uniform(1, std::max<int64_t>(ctc->classes() - 1, 1));
    if (operand.index == Ctc::kLabelLengths) return {static_cast<double>(ctc->max_labels)};
    if (operand.index == Ctc::kInputLengths) return {static_cast<double>(ctc->frames())};
  } else if (const auto* arithmetic = std::get_if<Arithmetic>(&problem)) {
    if (arithmetic->operation == Arithmetic::Operation::kSqrt) return uniform(0, 100);
  } else if (std::holds_alternative<Dropout>(problem)) {
    if (operand.index == Dropout::kMask) return uniform(0, 255);
    if (operand.index == Dropout::kState) return {0};
  } else if (std::holds_alternative<Sampler>(problem) && operand.index == Sampler::kGrid) {
    return turned_grid(operand.tensor);
  }
  return {};
}

std::shared_ptr<const Pattern> pattern_of(const Problem& problem, const Use& operand) {
  const DataType type = operand.tensor.type();
  if (auto period = special_period(problem, operand); !period.empty()) {
    return std::make_shared<Pattern>(type, std::move(period));
  }
  static std::map<std::tuple<size_t, int, DataType>, std::shared_ptr<const Pattern>> patterns;
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  auto& pattern = patterns[{problem.index(), operand.index, type}];
  if (pattern == nullptr) {
    pattern = std::make_shared<Pattern>(
        type, random_period(operand.index, distribution_of(problem, operand.index)));
  }
  return pattern;
}

// A backward call is given both x and y, but needs at most one of them.
bool is_redundant(const Problem& problem, const Use& operand) {
  if (operand.is_written()) return false;
  if (const auto* pooling = std::get_if<Pooling>(&problem)) {
    const bool needs_x =
        pooling->direction == Direction::kForward || pooling->mode == Pooling::Mode::kMaximum;
    if (operand.index == Mapping::kX) return !needs_x;
  }
  const auto is_guided = []<class Kind>(const Kind&) { return runner::Guided<Kind>; };
  return operand.index == Mapping::kY && !std::visit(is_guided, problem) && forward_of(problem);
}

// Training leaves them out, so that a call has the same result however often it runs.
bool is_running_statistic(const Problem& problem, const Use& operand) {
  return std::holds_alternative<BatchNorm>(problem) && operand.is_written() &&
         (operand.index == BatchNorm::kRunningMean || operand.index == BatchNorm::kRunningVariance);
}

}  // namespace

Pattern::Pattern(DataType type, std::vector<double> period)
    : values_(std::move(period)), bytes_(values_.size() * size_of(type)) {
  for (int64_t index = 0; index < std::ssize(values_); ++index) {
    store_element(type, bytes_.data(), index, values_[index]);
    values_[index] = load_element(type, bytes_.data(), index);
  }
}

Inputs::Inputs(const Problem& problem) : problem(problem), scalars(runner::usual_scalars(problem)) {
  for (const Use& operand : runner::operands_of(problem, scalars)) {
    if (is_running_statistic(problem, operand)) continue;
    operands.push_back({operand, operand.is_read() ? pattern_of(problem, operand) : nullptr});
  }
}

const Operand& Inputs::operand(int index) const {
  return *std::ranges::find(operands, index, &Operand::index);
}

int64_t Inputs::bytes_moved() const {
  const auto* convolution = std::get_if<Convolution>(&problem);
  int64_t bytes = 0;
  for (const Operand& operand : operands) {
    if (is_redundant(problem, operand)) continue;
    const Tensor& tensor = operand.tensor;
    int64_t elements = std::min(tensor.elements(), tensor.span());
    if (convolution != nullptr && operand.index == Convolution::kX && !operand.is_written()) {
      // A window that is smaller than the stride skips pixels.
      const int64_t pixels = convolution->y.elements() / convolution->y.dim(1);
      elements = std::min(elements, pixels * convolution->taps() * tensor.dim(1));
    }
    bytes += elements * size_of(tensor.type()) * (operand.role == Operand::Role::kBoth ? 2 : 1);
  }
  return bytes;
}

Products products_of(const Problem& problem) {
  if (const auto* convolution = std::get_if<Convolution>(&problem)) {
    return {convolution->type(), convolution->allows_tf32, convolution->flops()};
  }
  const auto products = [](const auto& measures) { return measures.products; };
  return own_measure<Products>(problem, products).value_or(Products());
}

std::optional<Problem> forward_of(const Problem& problem) {
  const auto reverse = []<class Kind>(const Kind& typed) -> std::optional<Problem> {
    if constexpr (runner::Guided<Kind>) {
      const auto own = runner::guide(typed).forward_pass;
      if (own == nullptr || !measures(typed).runs_forward_first) return std::nullopt;
      if (const auto pass = own(typed)) return *pass;
    } else if constexpr (std::is_same_v<Kind, Activation> || std::is_same_v<Kind, Pooling> ||
                         std::is_same_v<Kind, Lrn>) {
      if (typed.direction == Direction::kBackward) {
        Kind forward = typed;
        forward.direction = Direction::kForward;
        forward.dy = forward.dx = {};
        forward.accumulates = false;
        if constexpr (std::is_same_v<Kind, Pooling>) forward.is_affine = false;
        return forward;
      }
    }
    return std::nullopt;
  };
  return std::visit(reverse, problem);
}

}  // namespace glassdnn::bench
